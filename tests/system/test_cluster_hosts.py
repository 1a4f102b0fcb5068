"""A cluster on separate hosts, each with its own avahi-daemon."""

import json

from clusters import NODE
from hosts import SUBNET
from support import stop, wait_for


def test_nodes_find_a_manager_whose_token_addresses_are_unreachable(add_machine):
    head = add_machine("head")
    head.start_manager()
    assert "hydra-node --token-file" in head.log()
    assert json.loads(head.hydractl("status", "--json").stdout)["address"] == (
        f"{head.host.address}:7400")
    token = head.issue_token()
    wait_for(lambda: "hydra-manager-" in head.hydractl("discover").stdout, "the announcement")
    head.move_to(f"{SUBNET}.200")

    names = ["alpha", "beta", "gamma"]
    nodes = [add_machine(name) for name in names]
    for node in nodes:
        node.start(NODE, "--token-file", token)
    head.wait_for_nodes(3)
    by_fallback = nodes[0].hydractl("status", "--token-file", token, "--manager",
                                    f"{head.host.address}:7400", expect=1)
    assert "cannot connect" in by_fallback.stderr
    assert nodes[0].host.run(["ss", "-Hltn"]).stdout == ""
    result = head.hydractl("exec", "-a", "--", "hostname")
    assert sorted(result.stdout.splitlines()) == [f"{name}: {name}" for name in names]

    # They follow it to yet another address, and a person's token does too.
    user = head.issue_token("--role", "user")
    assert stop(head.daemon) == 0
    head.move_to(f"{SUBNET}.201")
    head.start_manager()
    head.wait_for_nodes(3)
    nodes[0].hydractl("login", "--token-file", user)
    assert nodes[0].hydractl("map", "-k", "echo", input="a\nb\n").stdout == "a\nb\n"


def test_a_node_with_another_clusters_token_does_not_join_and_says_why(add_machine):
    ours, theirs, stranger = (add_machine(name) for name in ("ours", "theirs", "stranger"))
    ids = []
    for head in ours, theirs:
        head.start_manager()
        ids.append(json.loads(head.hydractl("status", "--json").stdout)["clusterId"])
    token = theirs.issue_token()
    stop(theirs.daemon)

    stranger.start(NODE, "--token-file", token)
    reason = f"the token is for cluster {ids[1]}, but this network has cluster {ids[0]} on ours"
    wait_for(lambda: reason in stranger.log(), "the reason")
    assert stop(stranger.daemon) == 0

    # Sent straight to the wrong manager, it stops at the handshake, before the secret.
    stranger.start(NODE, "--token-file", token, "--manager", f"{ours.host.address}:7400")
    wait_for(lambda: "fingerprint" in stranger.log(), "the refusal")
    assert json.loads(ours.hydractl("nodes", "--json").stdout)["nodes"] == []


def test_without_avahi_the_tokens_addresses_serve(add_machine):
    head, node = (add_machine(name, avahi=False) for name in ("head", "node"))
    head.start_manager()
    node.start(NODE, "--token-file", head.issue_token())
    head.wait_for_nodes(1)


def test_a_silent_node_goes_down_and_returns_as_itself(add_machine):
    head, node = add_machine("head"), add_machine("node")
    head.start_manager("--node-timeout", "8")
    node.start(NODE, "--token-file", head.issue_token())
    head.wait_for_nodes(1)
    node.host.set_link(False)
    head.wait_for_nodes(0)
    node.move_to(f"{SUBNET}.99")
    node.host.set_link(True)
    head.wait_for_nodes(1)
    assert head.log().count("joined as") == 1
