draft: {write: {"{{ artifacts.design.path }}": Keep them in memory.}, result: {summary: Use a dict}}
check: {result: {holds: true, evidence: It is one process.}}
implement: {write: {src/cache.py: "prices = {}\n"}, result: {summary: Cache the prices}}
