#include "tests/fuzz/targets.h"

#include <sys/mman.h>
#include <unistd.h>

#include "core/keyspace/visit.h"
#include "core/roaring/formats.h"
#include "core/roaring/query.h"
#include "core/roaring/text_format.h"
#include "persistence/file_header.h"
#include "persistence/rdb/crc64.h"
#include "persistence/rdb/encoding.h"
#include "persistence/rdb/payload.h"
#include "persistence/snapshot_format.h"
#include "protocol/reply_parser.h"
#include "protocol/words.h"
#include "server/app/node.h"
#include "server/clients/client.h"
#include "server/config/config_file.h"
#include "server/scripting/sandbox.h"
#include "tests/fuzz/table_targets.h"
#include "tests/support/test_node.h"

namespace roarkv {
namespace {

Settings small_settings() {
  Settings settings = TestNode::quiet_settings();
  settings.threads = 1;
  settings.databases = 2;
  settings.proto_max_bulk_len = 1 << 20;
  settings.hash_max_listpack_entries = settings.zset_max_listpack_entries =
      settings.set_max_listpack_entries = 3;
  settings.list_max_listpack_size = settings.set_max_intset_entries =
      settings.stream_node_max_entries = 3;
  return settings;
}

// However the bytes are split, they hold the same requests.
void resp(std::string_view input) {
  const auto requests = [input](size_t step) {
    RequestParser parser;
    Arguments found;
    for (size_t begin = 0, end = 0; end < input.size();) {
      end = std::min(end + step, input.size());
      for (size_t size = 1; size != 0; begin += size) {
        const RequestParser::Outcome outcome =
            parser.parse(input.substr(begin, end - begin), {}, found);
        if (outcome.error != nullptr) end = input.size();
        size = outcome.consumed;
      }
    }
    return std::vector<std::string>(found.views.begin(), found.views.end());
  };
  CHECK(requests(1) == requests(input.size()));
  std::ignore = parse_reply(input);
}

void expression(std::string_view input) {
  static const Bitmap kFew = Bitmap::of({0, 7, 65535, 65536, UINT32_MAX, UINT64_MAX});
  const Operand operands[] = {{&kFew}, {.bits = "\xf1\x0f"}, {}};
  Expression parsed(std::size(operands));
  const Result<Expression::NodeId> root = parsed.parse(input);
  if (!root.ok()) return;
  for (Expression::NodeId id = 0; id < parsed.size(); ++id) {
    if (parsed[id].kind == Expression::Kind::kBetween && parsed[id].children.front() != 2) return;
  }
  const Query query(parsed, operands);
  if (query.cost() > 1 << 20) return;
  const Bitmap built = query.build(*root).value();
  built.check_invariants();
  CHECK(built.cardinality() == *query.count(*root));
}

void formats(std::string_view input) {
  for (const Format* format : {&kPortableFormat, &kGarnetFormat, &kBitmapFormat, &kTextFormat}) {
    for (const Width width : {Width::k32, Width::k64}) {
      const Result<Bitmap> read = format->read(input, width);
      if (!read.ok() || (format == &kGarnetFormat && width == Width::k64)) continue;
      read->check_invariants();
      const Bitmap again = format->read(format->to_string(*read, width), width).value();
      CHECK(combine(Op::kXor, again, *read).empty());
    }
  }
}

// The first line is a column, and the rest is text. Whatever is read with no option is a list too.
void text(std::string_view input) {
  using enum TextOptions::Layout;
  const std::string_view column = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(column.size() + 1, input.size()));
  for (const Width width : {Width::k32, Width::k64}) {
    const Result<Bitmap> plain = read_text(input, {width, kPlain});
    const Result<Bitmap> list = read_text(input, {width, kList});
    CHECK(!plain.ok() || (list.ok() && combine(Op::kXor, *plain, *list).empty()));
    for (const Result<Bitmap>& read :
         {read_text(input, {width, kTable, column}), read_logged_text(input, width)}) {
      if (read.ok()) CHECK(width == Width::k64 || read->empty() || read->max() <= UINT32_MAX);
    }
  }
}

void check_value(const Entry& entry) {
  if (entry.type() == Type::kString) return;
  visit(entry, [](const auto& value) {
    if constexpr (requires { value.check_invariants(); }) value.check_invariants();
  });
  CHECK(rdb::restore_payload(rdb::dump_payload(entry), "key", kNever, {}).ok());
}

void restore(std::string_view input) {
  for (const int version : {rdb::kNewestRedisVersion, rdb::kValkeyVersion}) {
    std::string payload(input);
    append_fixed<uint16_t>(payload, version);
    append_fixed(payload, rdb::crc64(payload));
    std::ignore = rdb::restore_libraries(payload);
    const Result<Entry::Ptr> entry = rdb::restore_payload(payload, "key", kNever, small_settings());
    if (entry.ok()) check_value(**entry);
  }
}

// What loads must load again from its own snapshot.
void start_on(const MemoryFolder::Files& files) {
  TestNode node(files, small_settings());
  if (!node.load().ok()) return;
  CHECK(Session(node)("SAVE") == "OK");
  CHECK(TestNode(node.synced_files(), small_settings()).load().ok());
}

// No setting limits a replay, so a long number in a log can ask for more memory than a fuzzer has.
bool may_pad_a_huge_string(std::string_view log) {
  const std::string lowered = to_lower(log);
  const size_t command =
      std::min({lowered.find("setbit"), lowered.find("setrange"), lowered.find("bitfield")});
  const auto is_digit = [](char c, int /*unused*/) { return c >= '0' && c <= '9'; };
  return command != std::string::npos &&
         !std::ranges::search_n(log.substr(command), 8, 0, is_digit).empty();
}

void rdb_file(std::string_view input) {
  if (may_pad_a_huge_string(input)) return;
  const bool is_log = input.starts_with('*');
  start_on({is_log ? std::pair("appendonly.aof", std::string(input))
                   : std::pair("dump.rdb",
                               fmt::format("REDIS0014{}\xff{}", input, std::string(8, '\0')))});
}

// The input is a record's payload, and then also what follows that record.
void log(std::string_view input) {
  if (may_pad_a_huge_string(input)) return;
  std::string header;
  append_fixed<uint64_t>(header, input.size());
  append_fixed<uint64_t>(header, 0);
  append_fixed<uint32_t>(header, checksum(input));
  append_fixed<uint32_t>(header, checksum(header));
  start_on({{segment_name(0),
             fmt::format("{}{}{}{}", FileHeader().encode(kSegmentMagic), header, input, input)}});
}

// Each frame is a byte for its kind, a byte for its size, and its content.
void snapshot(std::string_view input) {
  std::string file = FileHeader().encode(kSnapshotMagic);
  while (input.size() >= 2) {
    const std::string_view content = input.substr(2, static_cast<uint8_t>(input[1]));
    file += Frame::encode(static_cast<Frame::Kind>(input[0] & 7), content, file.size());
    input.remove_prefix(2 + content.size());
  }
  start_on({{snapshot_name(0), file + Frame::encode(Frame::Kind::kEnd, {}, file.size())}});
}

void config(std::string_view input) {
  static const int kFile = memfd_create("config", 0);
  static TestNode node;
  if (const std::string lowered = to_lower(input);
      lowered.find("incl") != std::string::npos || lowered.find("\\x") != std::string::npos)
    return;  // Reads no other file.
  CHECK(ftruncate(kFile, 0) == 0 &&
        pwrite(kFile, input.data(), input.size(), 0) == std::ssize(input));
  Settings settings;
  if (!DirectiveList(settings).read(fmt::format("/proc/self/fd/{}", kFile)).ok()) return;
  settings.aclfile.clear();
  Users users(node.node().services.commands);
  if (users.load(settings).ok()) CHECK(!users.lines().empty());
  for (const Directive& directive : all_directives()) directive.format(settings);
}

Status run_lua(std::string_view script, std::string_view first, std::string_view second) {
  static Sandbox sandbox(lua::open_struct, nullptr);
  return sandbox.protect([&](lua_State* state) {
    CHECK(luaL_loadbuffer(state, script.data(), script.size(), "fuzz") == 0);
    lua::push(state, first);
    lua::push(state, second);
    lua_call(state, 2, 0);
    return Status();
  });
}

void cmsgpack(std::string_view input) {
  std::ignore = run_lua(
      "local bytes = ... pcall(cmsgpack.unpack_limit, bytes, 2, 1) "
      "cmsgpack.unpack(cmsgpack.pack(cmsgpack.unpack(bytes)))",
      input, {});
}

// Whatever decodes must encode to text that decodes too, and any bytes must survive as a string.
void cjson(std::string_view input) {
  const Status status = run_lua(
      "local text = ... assert(cjson.decode(cjson.encode(text)) == text) "
      "cjson.encode_invalid_numbers(true) local ok, value = pcall(cjson.decode, text) "
      "if ok then cjson.decode(cjson.encode(value)) end",
      input, {});
  CHECK(status.ok());
}

// A format, a line end, and data.
void lua_struct(std::string_view input) {
  const size_t end = std::min(input.find('\n'), input.size());
  std::ignore = run_lua(
      "local format, data = ... pcall(struct.size, format) pcall(struct.pack, format, -1e30, data, "
      "0 / 0, 1e300) struct.pack(format, struct.unpack(format, data))",
      input.substr(0, end), input.substr(end));
}

// Lines of commands. One that starts with a number runs the command of that row.
void commands(std::string_view input) {
  TestNode node({}, small_settings());
  CHECK(node.load().ok());
  Session session(node);
  const auto& rows = node.node().services.commands.all();
  std::ignore = for_each_line(input, [&](std::string_view line) {
    std::vector<std::string> words = split_words(line).value_or(std::vector<std::string>());
    if (words.empty()) return Status();
    if (const auto row = parse_decimal<size_t>(words[0])) words[0] = rows[*row % rows.size()].name;
    const KnownCommand* command = node.node().services.commands.find(words[0]);
    if (command == nullptr || command->name.starts_with("client") ||
        command->name.starts_with("config") || command->is(kRunsScript | kNotInMulti))
      return Status();
    if (command->parent != nullptr)
      words.insert(words.begin() + 1, std::string(command->last_name()));
    words[0] = command->name.substr(0, command->name.find('|'));
    session.send(words);
    if (session.client().suspension != nullptr) session.client().time_out();
    session.client().collect_mail();
    session.client().output.clear();
    node.advance(1);
    return Status();
  });
  CHECK(TestNode(node.synced_files(), small_settings()).load().ok());
}

}  // namespace

std::span<const FuzzTarget> fuzz_targets() {
  static constexpr FuzzTarget kTargets[] = {
      {"resp", resp},         {"expression", expression}, {"formats", formats},
      {"restore", restore},   {"rdb", rdb_file},          {"log", log},
      {"snapshot", snapshot}, {"config", config},         {"cmsgpack", cmsgpack},
      {"cjson", cjson},       {"struct", lua_struct},     {"commands", commands},
      {"text", text},         {"filter", fuzz_filter},    {"table", fuzz_table}};
  return kTargets;
}

}  // namespace roarkv
