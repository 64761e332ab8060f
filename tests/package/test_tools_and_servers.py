import pytest

from jumar_schemas.snapshot import McpServer

STEP = "steps: {a: {role: r, prompt: p, next: success}}"


def test_a_route_has_its_roles_servers_and_tools_unless_it_names_its_own(package):
    workflow = package.load(f"""
        roles:
          r:
            prompt: p
            tools: [credit, read, lookUp]
            mcp:
              db: {{command: [uvx, db-server], env: {{TOKEN: "${{DB_TOKEN}}"}}}}
            routes:
              same:
              other: {{tools: shell, mcp: {{web-docs: {{url: "https://a.example/mcp", headers: {{X-Key: k}}}}}}}}
              none: {{mcp: {{}}}}
        {STEP}
        """)
    same, other, none = workflow.roles[0].routes
    assert (same.tools, same.host_tools) == (("read",), ("credit", "lookUp"))
    assert same.mcp == (McpServer("db", ("uvx", "db-server"), (("TOKEN", "${DB_TOKEN}"),)),)
    assert other.mcp == (McpServer("web-docs", url="https://a.example/mcp", headers=(("X-Key", "k"),)),)
    assert (other.host_tools, none.mcp) == ((), ())


@pytest.mark.parametrize(
    ("written", "why"),
    [
        ("tools: [Read]", "Did you mean 'read'?"),
        ("tools: [a.b]", "unknown tool 'a.b'"),
        ("tools: [find, find]", "listed twice"),
        ("mcp: {jumar: {command: [x]}}", "cannot name an MCP server"),
        ("mcp: {a: {}}", "either 'command' or 'url'"),
        ("mcp: {a: {command: [x], url: 'http://a'}}", "either 'command' or 'url'"),
        ("mcp: {a: {command: uvx server}}", "must be a list"),
        ("mcp: {a: {command: []}}", "must be a list"),
        ("mcp: {a: {url: localhost}}", "must start with http"),
        ("mcp: {a: {url: 'http://a', env: {A: b}}}", "is for a server with 'command'"),
        ("mcp: {a: {url: 'http://a', headers: {'A B': c}}}", "not a valid name for a header"),
        ("mcp: {a: {command: [x, '${A:-b}']}}", "Only ${NAME} is filled in"),
        ("mcp: {a: {command: [x, '{{ inputs.a }}']}}", "Only ${NAME} is filled in"),
    ],
)
def test_what_is_written_wrongly_is_refused(package, written, why):
    assert why in package.problem(f"roles: {{r: {{prompt: p, {written}}}}}\n{STEP}")
