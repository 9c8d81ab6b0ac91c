"""Launch entries for a test's config, and the rules that `check` reports on them."""


def config(world, **servers):
    return world.write(".mcp.json", {"mcpServers": servers})


def entry(*words, **more):
    return {"command": str(words[0]), "args": list(map(str, words[1:])), **more}


def rules(report, severity=None):
    found = [finding for finding in report["findings"] if severity in (None, finding["severity"])]
    return {(finding.get("server"), finding["rule"]) for finding in found}
