"""hydractl's list, describe, call and discover, against real servers."""

import json
import select
import signal
import subprocess

import pytest

from clusters import hydractl
from hosts import Network
from support import DEADLINE_SECONDS, program, run, wait_for

REFLECT = "codec.Mirror/Reflect"
SAY_HELLO = "helloworld.Greeter/SayHello"


def replies(*words, **options):
    return [json.loads(line) for line in hydractl("call", *words, **options).stdout.splitlines()]


def read_line(pipe):
    """Needs an unbuffered pipe."""
    assert select.select([pipe], [], [], DEADLINE_SECONDS)[0], "timed out waiting for a line"
    return pipe.readline().decode()


@pytest.fixture
def serve(spawn):
    def start(path, *arguments):
        server = spawn([program(path), "127.0.0.1:0", *arguments], stderr=subprocess.PIPE,
                       bufsize=0)
        line = read_line(server.stderr)
        assert line.startswith("listening on "), line
        return line.split()[-1]

    return start


@pytest.fixture
def greeter(serve):
    return serve("samples/greeter/server")


@pytest.fixture
def notes(serve):
    return serve("samples/notes/server")


@pytest.fixture
def mirror(serve):
    return serve("tests/rpc/reflection/mirror_server")


@pytest.fixture
def converse(spawn):
    """Starts a call whose standard input stays open."""
    def start(*words):
        return spawn([program("hydractl/hydractl"), "call", *words], bufsize=0,
                     stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    return start


def test_list_shows_services_and_methods(notes):
    services = hydractl("list", notes).stdout.split()
    assert services == ["grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection",
                        "grpc.reflection.v1alpha.ServerReflection", "notes.Notes"]
    assert json.loads(hydractl("list", notes, "--json").stdout) == [
        {"name": name} for name in services]
    assert hydractl("list", notes, "notes.Notes").stdout.split() == [
        "notes.Notes/Add", "notes.Notes/Search", "notes.Notes/Import", "notes.Notes/Read"]
    assert json.loads(hydractl("list", notes, "notes.Notes", "--json").stdout)[1] == {
        "name": "notes.Notes/Search", "requestType": "notes.Query", "replyType": "notes.Note",
        "streamsRequests": False, "streamsReplies": True}


@pytest.mark.parametrize("symbol", [SAY_HELLO, "helloworld.Greeter.SayHello", "/" + SAY_HELLO])
def test_describe_shows_a_method_with_comments_and_types(greeter, symbol):
    text = hydractl("describe", greeter, symbol).stdout
    assert ("// Answers with a greeting for the name given.\n"
            "rpc SayHello(HelloRequest) returns (HelloReply);\n") in text
    assert "message HelloRequest {\n  string name = 1;\n}\n" in text
    assert "message HelloReply {" in text


def test_a_template_can_be_sent_as_it_is(mirror):
    template = hydractl("describe", mirror, REFLECT, "--template").stdout
    assert json.loads(template)["items"] == [{"name": "", "size": 0}]
    assert replies(mirror, REFLECT, "-d", "@-", input=template)[0]["items"] == [{}]


def test_all_four_kinds_of_call(notes):
    assert replies(notes, "notes.Notes/Add", "-d", '{"text": "tea"}') == [
        {"number": 1, "text": "tea"}]
    assert replies(notes, "notes.Notes/Import", "-d", '{"text": "}\\""}{"text":\n"tear"} ') == [
        {"added": 2}]
    assert replies(notes, "notes.Notes/Search", "-d", '{"text": "tea"}') == [
        {"number": 1, "text": "tea"}, {"number": 3, "text": "tear"}]
    assert replies(notes, "notes.Notes/Read", input='{"number": 2}\n{"number": 1}\n') == [
        {"number": 2, "text": '}"'}, {"number": 1, "text": "tea"}]


def test_without_data_a_request_or_a_stream_is_empty(notes):
    assert replies(notes, "notes.Notes/Add") == [{"number": 1}]
    assert replies(notes, "notes.Notes/Import", "--defaults") == [{"added": 0}]


def test_a_bidirectional_call_answers_before_its_input_ends(mirror, converse):
    call = converse(mirror, "codec.Mirror/ReflectEach")
    for size in (1, 2):
        call.stdin.write(b'{"size": %d}' % size)
        assert json.loads(read_line(call.stdout)) == {"size": size}
    call.stdin.close()
    assert call.wait(DEADLINE_SECONDS) == 0


@pytest.mark.parametrize("method, request_json, error", [
    ("Read", '{"number": 9}', "NOT_FOUND: there is no note 9"),
    ("Import", json.dumps({"text": "x" * 5000}), "INVALID_ARGUMENT: a note may have"),
], ids=["bidirectional", "client-streaming"])
def test_a_failure_ends_a_call_that_awaits_input(notes, converse, method, request_json, error):
    call = converse(notes, "notes.Notes/" + method)
    call.stdin.write(request_json.encode())
    assert call.wait(DEADLINE_SECONDS) == 1
    assert error in read_line(call.stderr)


def test_the_timeout_ends_a_call(notes, converse):
    call = converse(notes, "notes.Notes/Read", "--timeout", "0.3")
    assert call.wait(DEADLINE_SECONDS) == 1
    assert "DEADLINE_EXCEEDED" in read_line(call.stderr)


def test_a_closed_output_ends_a_call(mirror, converse):
    call = converse(mirror, "codec.Mirror/ReflectEach")
    call.stdout.close()
    call.stdin.write(b"{}")
    assert call.wait(DEADLINE_SECONDS) in (1, -signal.SIGPIPE)


def test_a_stream_far_larger_than_its_windows_comes_back_whole(mirror):
    items = [{"name": "x" * 1000, "size": size} for size in range(1, 20001)]
    assert replies(mirror, "codec.Mirror/ReflectEach",
                   input="\n".join(map(json.dumps, items))) == items


def test_a_file_may_have_a_byte_order_mark_and_crlf(greeter, tmp_path):
    path = tmp_path / "a request.json"
    path.write_bytes('\ufeff\r\n{\r\n  "name": "Zoë"\r\n}\r\n'.encode())
    assert replies(greeter, SAY_HELLO, "-d", f"@{path}") == [{"message": "Hello, Zoë!"}]


@pytest.mark.parametrize("data, error", [
    ('{"items": [{}, {}, {"size": "big"}]}', "-d: items[2].size: expected a number"),
    ('\n\n{oneBool: true}', "expected a name in double quotes at line 3, column 2"),
    ('{"oneBool": true', "but the text ends"),
    ("{} {}", "takes one request"),
    (" ", "holds no request"),
    ("@/nonexistent.json", "cannot read /nonexistent.json: No such file"),
    ("@/", "/: cannot read it: Is a directory"),
])
def test_a_bad_request_is_explained(mirror, data, error):
    result = hydractl("call", mirror, REFLECT, "-d", data, expect=1)
    assert error in result.stderr
    assert result.stdout == ""


def test_a_bad_streamed_request_cancels_the_call(notes):
    result = hydractl("call", notes, "notes.Notes/Import", input='{}\n{"text": 1}\n{}', expect=1)
    assert "standard input, request 2: text: expected a string" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("words, right_name", [
    (["call", "helloworld.Greeter/SayHi"], SAY_HELLO),
    (["call", "helloworld.Greeter"], SAY_HELLO),
    (["call", "Greeter/SayHello"], "helloworld.Greeter"),
    (["call", "SayHello"], "helloworld.Greeter"),
    (["list", "Greeter"], "helloworld.Greeter"),
    (["describe", "helloworld.Greeter/SayHi"], SAY_HELLO),
    (["describe", "helloworld.Greeter", "--template"], SAY_HELLO),
    (["describe", "Nothing"], "helloworld.Greeter"),
])
def test_a_wrong_name_lists_the_right_ones(greeter, words, right_name):
    assert f"\n  {right_name}\n" in hydractl(words[0], greeter, *words[1:], expect=1).stderr


def test_metadata_goes_out_and_comes_back(mirror):
    result = hydractl("call", mirror, REFLECT, "-v", "-H", "Trace: a: b", "-H", "raw-bin:AP8")
    assert result.stdout == "{}\n"
    assert result.stderr.splitlines() == [
        "header trace: a: b", "header raw-bin: AP8=",
        "trailer trace: a: b", "trailer raw-bin: AP8="]


@pytest.mark.parametrize("flags", [
    ["-H", "no colon"], ["-H", "bad key: x"], ["-H", "k: a\nb"], ["-H", "k-bin: !!!!"],
    ["--timeout", "soon"], ["-d", "{}", "-d", "{}"],
])
def test_wrong_flags_are_usage_errors(mirror, flags):
    assert "Usage: hydractl call" in hydractl("call", mirror, REFLECT, *flags, expect=2).stderr


def test_a_servers_text_holds_no_control_codes(mirror):
    text = "\x1b[2J\x9b\x07\x7f"
    reply = hydractl("call", mirror, REFLECT, "-d", json.dumps({"oneString": text})).stdout
    error = hydractl("call", mirror, REFLECT, "-d", json.dumps({"chosenText": text}), expect=1)
    assert json.loads(reply) == {"oneString": text}
    assert "ABORTED: ?[2J" in error.stderr
    assert reply.strip().isprintable() and error.stderr.strip().isprintable()


def test_an_any_may_hold_a_type_from_another_of_the_servers_files(mirror):
    request = {"known": {"any": {"@type": "x/codec.legacy.Record", "id": 1, "owner": "me"}}}
    assert replies(mirror, REFLECT, "-d", json.dumps(request)) == [request]


def test_a_server_without_reflection_is_explained(serve):
    address = serve("tests/rpc/reflection/mirror_server", "hidden")
    assert "does not offer reflection" in hydractl("list", address, expect=1).stderr


def test_an_absent_server_is_unavailable(tmp_path):
    assert "UNAVAILABLE" in hydractl("list", f"unix:{tmp_path}/none", expect=1).stderr


def test_mutual_tls(serve, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=mirror",
         "-addext", "subjectAltName=DNS:mirror", "-out", certificate, "-keyout", key])
    address = serve("tests/rpc/reflection/mirror_server", certificate, key, certificate)
    trust = ["--authority", certificate]
    identity = ["--certificate", certificate, "--key", key]
    name = ["--peer-name", "mirror"]
    assert replies(address, REFLECT, *trust, *identity, *name) == [{}]
    for flags in ([], trust + identity, trust + name, identity + name):
        assert hydractl("call", address, REFLECT, *flags, expect=1).stdout == ""


def test_discover_without_avahi_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")
    result = hydractl("discover", "--wait", "1", "--json", expect=1)
    assert "avahi-daemon" in result.stderr
    assert result.stdout == ""


def test_discover_finds_a_server_on_another_host():
    discover = [program("hydractl/hydractl"), "discover", "--wait", "1"]
    with Network() as network:
        lab, desk = network.add_host("lab"), network.add_host("desk")
        assert desk.run(discover + ["--json"]).stdout == "[]\n"
        lab.popen([program("samples/greeter/server"), ":7000", "greeter"])

        def sighting():
            found = json.loads(desk.run(discover + ["--json"]).stdout)
            return found and f"{lab.address}:7000" in found[0]["addresses"] and found

        found, = wait_for(sighting, "the advertisement")
        assert (found["name"], found["host"], found["encrypted"]) == ("greeter", "lab.local", False)
        rows = wait_for(lambda: desk.run(discover).stdout.splitlines(), "the table")
        assert rows[1].split()[:3] == ["greeter", "lab.local", "no"]
        assert desk.run(discover + ["other"]).stdout == ""
        reply = desk.run([discover[0], "call", "mdns:greeter", SAY_HELLO, "-d", '{"name": "you"}'])
        assert json.loads(reply.stdout) == {"message": "Hello, you!"}
