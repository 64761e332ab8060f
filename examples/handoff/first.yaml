draft: {write: {"{{ artifacts.design.path }}": Keep them in Redis.}, result: {summary: Use Redis}}
check: {result: {holds: false, evidence: This project has no Redis.}}
