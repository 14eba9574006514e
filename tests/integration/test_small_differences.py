"""What scripts, COMMAND and the edges of the protocol look like, beside Redis 8.8."""
import pytest

from generator import Generator, read_commands
from resp import OK, Error, Status, Typed, encode, pairs
from servers import wait_until


@pytest.fixture
def both(server, oracle):
    if int(oracle.client.info("server")["redis_version"].split(".")[0]) < 8:
        pytest.skip("ROARKV_ORACLE names no Redis 8")
    return server.client, oracle.client


def rows(client):
    def walk(listed):
        for row in listed:
            yield row[0], row
            yield from walk(row[9])
    return dict(walk(client("COMMAND")))


@pytest.mark.oracle
def test_each_command_has_the_since_and_the_key_flags_of_redis(both):
    def describe(client, name, row):
        flags = [{flag.text for flag in pairs(spec)[b"flags"]} - {"incomplete"} for spec in row[8]]
        flags = [each for each in flags if "not_key" not in each]
        return pairs(client("COMMAND", "DOCS", name)[1]).get(b"since"), flags[:1], flags[-1:]

    ours, theirs = map(rows, both)
    different = {name for name in ours.keys() & theirs.keys()
                 if describe(both[0], name, ours[name]) != describe(both[1], name, theirs[name])}
    assert different == {b"pfcount"}  # Which leaves its key alone here.


@pytest.mark.oracle
def test_random_requests_have_the_key_flags_of_redis(both):
    commands = read_commands(both[0])
    generator = Generator(commands, 1)
    compared = 0
    for name in sorted(commands.keys() - {"pfcount"}):
        for request in (generator.request(commands[name], 0) for _ in range(8)):
            ours, theirs = (client("COMMAND", "GETKEYSANDFLAGS", *request) for client in both)
            # A SET with a condition reveals the value, and so needs the right to read it here.
            if not isinstance(theirs, Error) and not (name == "set" and any(w.startswith("IF") for w in request)):
                assert ours == theirs, request
                compared += 1
    assert compared > 1000


LIST_GLOBALS = """
    local found = {}
    for name, value in pairs(_G) do
      found[#found + 1] = name .. ' ' .. type(value)
      for field, member in pairs(type(value) == 'table' and name ~= '_G' and name ~= 'server' and value or {}) do
        found[#found + 1] = name .. '.' .. field .. ' ' .. type(member)
      end
    end
    return found"""


@pytest.mark.oracle
def test_a_script_has_the_globals_and_libraries_of_redis(both):
    ours, theirs = (set(client("EVAL", LIST_GLOBALS, 0)) for client in both)
    assert ours - theirs == {b"server table"}
    assert theirs - ours == {b"__redis__err__handler function", b"cmsgpack._COPYRIGHT string",
                             b"cmsgpack._DESCRIPTION string"}


SCRIPTS = r"""
return {math.random(1000000), tostring(math.random()), math.random(-5, 5)}
math.randomseed(-70000) return {math.random(1000000), math.random(1000000)}
return math.random(0)
return math.random(3, 1)
return math.random(1, 2, 3)
return {type(os.clock()), type(os.time), type(redis.register_function)}
return {type(getmetatable(_G)), type(getmetatable(redis)), getmetatable('').__index == string, _G._G == _G}
return {getmetatable(setmetatable({}, {__metatable = 'x'})), type(getmetatable(setmetatable({}, {})))}
return {type(getmetatable(setmetatable({}, {__metatable = false}))), type(getmetatable(1))}
return {pcall(setmetatable, cjson, {})}
return {pcall(function() getmetatable('').x = 1 end)}
local n = 0 table.foreach(bit, function() n = n + 1 end) return n
local pieces = {'return ', 4, '2'} return load(function() return table.remove(pieces, 1) end)()
return {type(load(function() return {} end)), type(load(function() error('x') end))}
return {3.99, -3.99, true, false, 1, nil, 2}
redis.setresp(3) return {true, false, redis.call('GET', 'none') == nil}
redis.setresp(3) redis.call('HSET', 'h', 'a', 1) return redis.call('HGETALL', 'h')
redis.setresp(3) redis.call('ZADD', 'z', 1.5, 'a') return redis.call('ZSCORE', 'z', 'a')
return {{double = 1.5}, {double = 1 / 0}, {map = {a = 1}}, {set = {a = true}}, {big_number = '1\r\n2'}, {ok = 1}}
return {verbatim_string = {format = 'md', string = 'x'}}
return {verbatim_string = {format = 'markdown', string = 'x'}}
return {verbatim_string = {string = 'x'}}
return redis.error_reply('MY fault\r\n')
return redis.error_reply('')
redis.setresp()
error()
error(true)
error({err = 'MY fault'})
return redis.acl_check_cmd('nothing')
return redis.acl_check_cmd('get')
return redis.pcall('get')
return redis.call('INCR', 'h')
return {redis.call('ECHO', 1e17), redis.call('ECHO', 1e-7), redis.call('ECHO', 2 ^ 63)}
local own = cjson.new() own.encode_number_precision(3) return {own.encode(math.pi), cjson.encode(math.pi)}
local own = cjson.new() own.decode_array_with_array_mt(true) return own.encode(own.decode('{"a":[[],{}]}'))
return {cjson.encode(cjson.decode('[]')), cjson.encode(setmetatable({1, 2, a = 1}, {__is_cjson_array = true}))}
return {cmsgpack._NAME, cmsgpack._VERSION, cmsgpack.pack(1, -1, 1.5, 2 ^ 40, 'a', {}, {a = 1}, true)}
""".strip().splitlines()


@pytest.mark.oracle
@pytest.mark.parametrize("protocol", [2, 3])
def test_scripts_get_the_very_bytes_that_redis_answers(both, protocol):
    def answer(client, script):
        client.socket.sendall(encode("EVAL", script, 0) + encode("ECHO", "the end"))
        return b"".join(iter(client.input.readline, b"the end\r\n"))

    for client in both:
        client("HELLO", protocol)
    for script in SCRIPTS:
        assert answer(both[0], script) == answer(both[1], script), script


def test_code_can_tell_whether_it_is_loaded_as_a_library(server):
    code = "if redis.register_function then redis.register_function('f', function() return 1 end) end return 2"
    assert server.client.pipeline([["FUNCTION", "LOAD", "#!lua name=l\n" + code], ["FCALL", "f", 0], ["EVAL", code, 0],
                                   ["EVAL", "return server.call('PING')", 0]]) == [b"l", 1, 2, Status("PONG")]


@pytest.mark.parametrize("protocol", [2, 3])
def test_confirmations_of_subscriptions_arrive_with_replies_off(server, protocol):
    client = server.client
    client("HELLO", protocol)
    for request in (["CLIENT", "REPLY", "OFF"], ["SUBSCRIBE"], ["SUBSCRIBE", "c"], ["PING"], ["UNSUBSCRIBE"],
                    ["CLIENT", "REPLY", "ON"]):
        client.send(*request)
    confirmations = [[b"subscribe", b"c", 1], [b"unsubscribe", b"c", 0]]
    assert [client.read() for _ in range(3)] == [Typed(">", c) if protocol == 3 else c for c in confirmations] + [OK]


def test_a_refused_exec_is_an_execabort(start):
    client = start("--requirepass", "p").client
    aborted = "EXECABORT Transaction discarded because of: "
    assert client("EXEC") == Error(aborted + "NOAUTH Authentication required.")
    assert client.pipeline([["AUTH", "p"], ["MULTI"], ["EXEC", "x"], ["EXEC"]])[2:] == [
        Error(aborted + "wrong number of arguments for 'exec' command"), Error("ERR EXEC without MULTI")]


def test_measuring_a_key_needs_either_right_to_it(server):
    requests = [["ACL", "SETUSER", "u", "on", "nopass", "+@all", "%W~w"], ["AUTH", "u", ""], ["SET", "w", "abc"],
                ["STRLEN", "w"], ["GET", "w"], ["STRLEN", "other"]]
    denied = Error("NOPERM No permissions to access a key")
    assert server.client.pipeline(requests)[2:] == [OK, 3, denied, denied]


def test_the_allocator_reports_and_gives_memory_back(server):
    client = server.client
    if client.info("memory")["mem_allocator"] != "jemalloc":
        pytest.skip("the sanitizers bring their own allocator")
    assert b"jemalloc statistics" in client("MEMORY", "MALLOC-STATS")
    client.pipeline([["SET", key, "x" * 60_000] for key in range(1000)])
    full = int(client.info("memory")["allocator_resident"])
    client.pipeline([["DEL", key] for key in range(1000)])
    wait_until(lambda: client("MEMORY", "PURGE") == OK
               and int(client.info("memory")["allocator_resident"]) < full - (40 << 20))


def test_a_cancelled_bgsave_is_no_failure(start):
    client = start("--appendonly", "no").client
    assert "not in progress" in client("BGSAVE", "CANCEL").text
    client("EVAL", "for key = 1, 20000 do redis.call('SET', key, key) end", 0)

    def cancels():
        last_save = client.info()["rdb_changes_since_last_save"]
        replies = client.pipeline([["BGSAVE"], ["BGSAVE", "CANCEL"]])
        wait_until(lambda: client.info()["rdb_bgsave_in_progress"] == "0")
        assert client("SET", "k", 1) == OK and client.info()["rdb_last_bgsave_status"] == "ok"
        is_unsaved = int(client.info()["rdb_changes_since_last_save"]) > int(last_save)
        return replies[1] == Status("Background saving cancelled") and is_unsaved
    wait_until(cancels)


def test_a_safe_shutdown_and_hot_slots_in_a_cluster(form, server):
    assert "only supported in cluster" in server.client("SHUTDOWN", "FAILOVER").text
    client = form(0, shards=1).nodes[0].client
    assert "needs FAILOVER" in client("SHUTDOWN", "SAFE").text
    assert "no replica is in sync" in client("SHUTDOWN", "SAFE", "FAILOVER").text

    slot = client("CLUSTER", "KEYSLOT", "a")
    client.pipeline([["HOTKEYS", "START", "METRICS", 1, "NET", "SLOTS", 3, slot, 2, 1],
                     ["SET", "a", 1], ["SET", "b", 1]])
    report = pairs(client("HOTKEYS", "GET")[0])
    assert [report[name] for name in (b"selected-slots", b"by-net-bytes", b"net-bytes-all-commands-all-slots")] == [
        [[1, 2], [slot]], [b"a", 32], 64]
