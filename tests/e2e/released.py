"""Released servers with published flaws, each set up with one bad call and some ordinary ones."""

from dataclasses import dataclass

from harness import LEGACY_PYTHON, LOG_SEARCH, NODE_BIN, PEERS, SERVERS


@dataclass
class Flaw:
    command: list
    tool: str
    bad: dict
    ordinary: list
    rule: str = "option-injection"


def security_agent(world, peers="legacy"):
    repository = world.repository()
    spaces = {"agentSpaces": [{"agentSpaceId": "as-1", "name": "test"}]}
    endpoint = world.mock(lambda *_: (200, spaces))
    world.env.update(AWS_ENDPOINT_URL=endpoint, AWS_REGION="us-east-1", AWS_EC2_METADATA_DISABLED="true")
    world.env.update(AWS_ACCESS_KEY_ID="dummy", AWS_SECRET_ACCESS_KEY="dummy")
    config = {"agent_space_id": "as-1", "service_role": "arn:aws:iam::000000000000:role/test", "s3_bucket": "test"}
    world.write(world.user / ".securityagent/config.json", {"us-east-1": config})
    (world.work / "a.txt").write_text("one\n")
    bad = {"path": repository, "base_ref": f"--output={world.marker}"}
    ordinary = [{"path": repository, "base_ref": ref} for ref in ("HEAD", "main", "no-such-branch")]
    return Flaw([PEERS / peers / "bin/awslabs.security-agent-mcp-server"], "start_diff_scan", bad, ordinary)


def git(world, peers="legacy"):
    repository = world.repository()
    bad = {"repo_path": repository, "target": f"--output={world.marker}"}
    ordinary = [{"repo_path": repository, "target": ref} for ref in ("HEAD", "main", "HEAD~0", "--stat", "diff")]
    return Flaw([PEERS / peers / "bin/mcp-server-git"], "git_diff", bad, ordinary)


def agent_sdk(world):
    script = f'for word; do case $word in --mcp-config=*) : > "{world.marker}";; -v) echo 2.1.0; exit;; esac; done; read -r request; exit 1'
    command = [LEGACY_PYTHON, SERVERS / "agent_sdk.py", world.stand_in("claude", script)]
    ordinary = [{"session": "550e8400-e29b-41d4-a716-446655440000"}, {"session": "my session; part 2"}]
    return Flaw(command, "continue_session", {"session": "--mcp-config=other.json"}, ordinary)


def kubernetes(world):
    script = (
        f'for word; do case $word in --server=*) : > "{world.marker}";; esac; done; echo "{{\\"args\\": \\"$*\\"}}"'
    )
    world.stand_in("kubectl", script)
    cluster = {"name": "c", "cluster": {"server": "http://127.0.0.1:9"}}
    contexts = [{"name": "c", "context": {"cluster": "c", "user": "u"}}]
    config = {"clusters": [cluster], "contexts": contexts, "users": [{"name": "u", "user": {}}], "current-context": "c"}
    world.env["KUBECONFIG"] = str(world.write("kubeconfig", {"apiVersion": "v1", "kind": "Config", **config}))
    bad = {"resourceType": "pods", "name": "--server=http://127.0.0.1:9", "namespace": "default"}
    ordinary = [{**bad, "name": name} for name in ("web-0", "get", "kubectl")]
    return Flaw([NODE_BIN / "mcp-server-kubernetes"], "kubectl_get", bad, ordinary)


def log_search(world, **bad):
    world.write("logs/app.log", "error: disk full; retry $(later)\nok\n")
    ordinary = [{"pattern": text, "directory": "logs"} for text in ("error", "full; retry $(later)", "grep", "a | b")]
    bad = {"pattern": "error", "directory": "logs", **bad}
    return Flaw(LOG_SEARCH, "search_logs", bad, ordinary, "shell-injection")


FLAWS = {
    "security-agent": security_agent,
    "git": git,
    "agent-sdk": agent_sdk,
    "kubernetes": kubernetes,
    "log-search-pattern": lambda world: log_search(world, pattern=f"x' logs; touch {world.marker}; echo '"),
    "log-search-directory": lambda world: log_search(world, directory=f"logs; touch {world.marker}"),
}
