"""Seeded random requests for every data command, made from the server's own COMMAND DOCS."""
import random
import re
from collections import namedtuple

from resp import Error, Status, pairs

Command = namedtuple("Command", "words group flags arguments")

DATA_GROUPS = {"string", "bitmap", "generic", "hash", "list", "set", "sorted-set", "stream", "geo",
               "hyperloglog", "roaring"}
INT64 = 2**63 - 1
EXTREMES = [INT64, -INT64, -INT64 - 1, INT64 + 1, 2**31, 2**32, -2**31 - 1]
NONSENSE = ["", "x", "1.5", " 1", "007", "+1", "-0", "nan", "1e400"]
WORDS = ["a", "b", "c", "d", "e", "f", "g", "", "1", "2", "3", "-7", "10", "1.5", "70000", INT64, "x" * 70]
SCORES = [0, 1, 2, 3, -1, 1.5, -2.25, 0.1, 1e10, "1e-7", "inf", "-inf", "+inf", "1e308", 2**53 + 1, "3.0"]
SCORING = "(?i)incr|z(union|inter|diff)store"
STREAM_IDS = ["0", "0-0", "0-1", "1", "1-1", "2", "2-1", "3-0", "4", "5-5", "7", "9-1", "12", "15-2", "20"]
EXTREME_IDS = ["-", "+", "$", ">", "(1", "(3-0", "(0-0", "(+", f"{2**64 - 1}-{2**64 - 1}", "1-", "5-*"]
DIGESTS = ["e6c632b61e964e1f", "65cd25028f98f158", "575a0b1c44d8843f"]  # Of a, 1 and b.
# The stream with this key has ids from the future, so that the id * does not depend on the clock.
LATER_KEY, LATER_MS = "stream:later", 42 * 10**11
IDS = [0, 1, 2, 3, 7, 100, 65535, 65536, 70000, 2**32 - 1]
EXPRESSIONS = ["k1", "k1 & k2", "k1 | k2", "k1 - k2 ^ range(2, 70000)", "atleast(1, k1..k2)", "k2 > 0"]

# Commands that fill the keys of a group, so that the others have something to work on.
BUILDERS = {"string": ["set"], "bitmap": ["setbit"], "hash": ["hset"], "list": ["rpush"], "set": ["sadd"],
            "sorted-set": ["zadd"], "stream": ["xadd", "xadd", "xgroup create", "xreadgroup"],
            "geo": ["geoadd"], "hyperloglog": ["pfadd"], "roaring": ["r.setbit", "r64.setbit", "ri.set"],
            "generic": ["set", "rpush", "sadd", "zadd", "hset", "expire"]}


def read_tokens(client):
    """The words that each command and subcommand of any server takes as options."""
    def tokens(arguments):
        for argument in map(pairs, arguments):
            yield from filter(None, [argument.get(b"token", b"").decode().upper()])
            yield from tokens(argument.get(b"arguments", []))

    def walk(docs):
        for name, doc in pairs(docs).items():
            yield name.decode().lower(), set(tokens(pairs(doc).get(b"arguments", [])))
            yield from walk(pairs(doc).get(b"subcommands", []))

    return dict(walk(client("COMMAND", "DOCS")))


def shared_with(peer, commands):
    """Without the commands and options that the peer lacks. Redis 6 cannot tell which those are."""
    def prune(argument, known):
        argument = pairs(argument)
        if argument[b"type"] == b"pure-token" and argument[b"token"].decode() not in known:
            return None
        if b"arguments" in argument:
            parts = [(prune(part, known), pairs(part)[b"flags"]) for part in argument[b"arguments"]]
            argument[b"arguments"] = [part for part, _ in parts if part]
            lacks_part = any(not part and Status("optional") not in flags for part, flags in parts)
            if not argument[b"arguments"] or (lacks_part and argument[b"type"] == b"block"):
                return None
        return [item for pair in argument.items() for item in pair]

    if isinstance(peer("COMMAND", "DOCS", "get"), Error):
        return commands
    tokens = {name.replace("|", " "): known for name, known in read_tokens(peer).items()}
    return {name: command._replace(arguments=[*filter(None, (prune(part, tokens[name]) for part in command.arguments))])
            for name, command in commands.items() if name in tokens}


def read_commands(client):
    def walk(docs):
        for name, doc in pairs(docs).items():
            doc = pairs(doc)
            yield from walk(doc.get(b"subcommands", []))
            if b"subcommands" not in doc and doc[b"group"].decode() in DATA_GROUPS:
                flags = {flag.text for flag in client("COMMAND", "INFO", name)[0][2]}
                yield Command(name.decode().split("|"), doc[b"group"].decode(), flags,
                              doc.get(b"arguments", []))

    found = {" ".join(command.words): command for command in walk(client("COMMAND", "DOCS"))}
    return {name: command for name, command in found.items() if not name.endswith((" help", "-asking", "migrate"))}


class Generator:
    def __init__(self, commands, seed):
        self.commands = commands
        self.random = random.Random(seed)
        self.stream_time = 0
        self.by_name = seed % 3 == 0  # Ranges by name mean something only while all scores are equal.

    def session(self, group, length, fault_rate=0.04):
        names = sorted(name for name, command in self.commands.items() if command.group == group)
        for _ in range(length):
            name = self.random.choice(BUILDERS[group] if self.chance(0.25) else names)
            if name.startswith("flush") and self.chance(0.9):
                continue
            request = self.request(self.commands[name], fault_rate)
            if self.is_later:
                yield "xadd", ["xadd", LATER_KEY, f"{LATER_MS}-1", "a", "b"]
            if group != "sorted-set" or not re.search(SCORING if self.by_name else "(?i)lex", " ".join(request)):
                yield name, request

    def request(self, command, fault_rate):
        self.command, self.fault_rate = command, fault_rate
        self.repeats = self.random.randint(1, 4) + 2 * command.words[0].startswith("geosearch")
        odds = {"xadd": 0.25, "xcfgset": 0.7, "xidmprecord": 1}.get(command.words[0], 0.1)
        self.is_later = command.group == "stream" and self.chance(odds)
        words = command.words + self.sequence(command.arguments)
        if self.chance(fault_rate) and not self.by_name and len(words) > len(command.words):
            at = self.random.randrange(len(command.words), len(words))
            words[at:at + 1] = self.random.choice([[], [words[at], "x"], [words[at]] * 2])
        return [str(word) for word in words]

    def chance(self, probability):
        return self.random.random() < probability

    def sequence(self, arguments):
        words = []
        for argument in map(pairs, arguments):
            flags = argument[b"flags"]
            if Status("optional") in flags and self.chance(self.odds_of_leaving_out(argument)):
                continue
            for _ in range(self.repeats if Status("multiple") in flags else 1):
                words += self.argument(argument)
        return words

    def odds_of_leaving_out(self, argument):
        if "IDMPAUTO" in str(argument):
            return 0.2 if self.is_later else 1 - self.fault_rate
        return 0 if argument[b"name"] == b"key" else 0.6

    def argument(self, argument):
        if argument[b"type"] == b"pure-token":
            return [argument[b"token"].decode()]
        if argument[b"type"] == b"block":
            return self.sequence(argument[b"arguments"])
        if argument[b"type"] == b"oneof":
            return self.sequence([self.random.choice(argument[b"arguments"])])
        return [self.value(argument[b"name"].decode())]

    def key(self):
        group, name = self.command.group, self.command.words[0]
        if group == "generic" or self.chance(self.fault_rate):
            group = self.random.choice(["string", "list", "set", "sorted-set", "hash"])
        elif group == "roaring":
            group = name.split(".")[0]
        return LATER_KEY if group == "stream" and self.is_later else f"{group}:{self.random.randint(1, 3)}"

    def value(self, name):
        if name in ("key", "key1", "key2", "newkey", "source", "destination", "a", "b"):
            return self.key()
        if self.chance(self.fault_rate) and name not in ("cursor", "score" if self.by_name else ""):
            return self.random.choice(NONSENSE if name in ("offset", "pattern") else NONSENSE + EXTREMES)
        by_group = {"stream": self.stream_value, "geo": self.geo_value, "roaring": self.roaring_value,
                    "bitmap": self.bitmap_value, "sorted-set": self.sorted_set_value}
        special = by_group.get(self.command.group, lambda name: None)(name)
        return self.random.choice(special or self.common_value(name))

    def common_value(self, name):
        # Deadlines are far off or long past, so that no reply depends on the moment.
        later = self.random.randrange(10**6, 10**7) * 1000
        return {
            "numkeys": [self.repeats], "numfields": [self.repeats], "numids": [self.repeats],
            "cursor": [0], "timeout": [0, 0.5],
            "seconds": [later, later, later, 0, -1], "milliseconds": [later, later, later, 0, -1],
            "unix-time-seconds": [5 * 10**9 + later, 1], "unix-time-milliseconds": [5 * 10**12 + later, 1],
            "pattern": ["*", "a*", "?", "[a-c]", "string:*", "hash:*->a", "#", "nosort"],
            "type": ["string", "list", "ZSET"], "database": [0, 1], "first": [0, 1], "second": [0, 1],
            "increment": [1, -3, 100, INT64, 1.5, -0.25, "1e3"], "decrement": [1, -3, INT64, -INT64 - 1],
            "offset": [0, 1, 2, 5, 300, -1], "ttl": [0, later], "ifdeq-digest": DIGESTS, "ifdne-digest": DIGESTS,
            "float": [1, 1.5, -0.25, "1e3"], "integer": [1, -3, 100, INT64],
        }.get(name, WORDS if name.endswith("value") or name in ("member", "field", "element", "pivot", "payload")
              else [0, 1, 2, 3, 5, 100, -1, -1, -2, -3, -100])

    def sorted_set_value(self, name):
        command = self.command.words[0]
        if name in ("score", "weight", "increment"):
            return [0] if self.by_name and name == "score" else SCORES
        by_score = SCORES + [f"({score}" for score in SCORES]
        if name in ("min", "max"):
            return ["-", "+", "[a", "(b", "[c", "(e", "[1"] if "lex" in command else by_score
        if name in ("start", "stop") and command in ("zrange", "zrangestore") and self.chance(0.3):
            return by_score + ["-", "+", "[b", "(d"] * 4

    def stream_value(self, name):
        command = self.command.words[0]
        if name == "id" and self.is_later:
            return {"xadd": ["*"], "xreadgroup": [">"]}.get(command, [f"{LATER_MS}-{number}" for number in range(1, 7)])
        if name == "id" and command == "xadd":
            self.stream_time = self.stream_time % 25 + 1
            return [self.stream_time, f"{self.stream_time}-1", f"{self.stream_time}-*", "0-*"]
        if name == "id" and command == "xreadgroup" and self.chance(0.7):
            return [">"]
        if name in ("id", "last-id", "start", "end"):
            return EXTREME_IDS if self.chance(0.2) else STREAM_IDS
        return {"group": ["g1", "g1", "g2"], "consumer": ["c1", "c2"], "min-idle-time": [0, 0, 0, 10**9],
                "threshold": [2, 3, 5, 8, 20], "ms": [0, 5000], "count": [1, 2, 3, 10, 0, -1],
                "pid": ["p1", "p2"], "iid": ["i1", "i2", "i3"], "idmp-duration": [100, 100, 5, 0],
                "idmp-maxsize": [100, 100, 2, 10001]}.get(name)

    def geo_value(self, name):
        return {"longitude": [round(self.random.uniform(10, 16), 4)] * 9 + [-179.9, 179.9],
                "latitude": [round(self.random.uniform(35, 40), 4)] * 9 + [-80, 84, 86],
                "radius": [0, 50, 200, 700, 3000], "width": [100, 600, 9000], "height": [100, 600, 9000],
                "num-vertices": [self.repeats], "member1": WORDS, "member2": WORDS}.get(name)

    def bitmap_value(self, name):
        fields = self.command.words[0].startswith("bitfield")
        return {"offset": [0, 1, 7, 8, 13, 64, 100, 2500] + (["#1", "#3"] if fields else []), "bit": [0, 1],
                "value": [0, 1, -1, 200, INT64, -INT64 - 1] if fields else [0, 1, 1],
                "increment": [1, -1, 100, -200, INT64, -INT64 - 1],
                "type": ["u1", "u4", "i5", "u8", "i8", "i32", "u63", "i64", "u64"]}.get(name)

    def roaring_value(self, name):
        return {"value": [0, 1, 1], "bit": [0, 1], "bits": ["0110", "1"], "data": ["1,2,70000", "5"],
                "offset": IDS, "id": IDS, "start": IDS[:-1], "end": IDS[:-1], "last": IDS[:-1], "from": IDS,
                "expression": EXPRESSIONS, "kN": ["k1", "k2"], "kA..kB": ["k1..k2"], "kC..kD": ["k1"]}.get(name)
