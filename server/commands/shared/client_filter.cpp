#include "server/commands/shared/client_filter.h"

#include <set>

#include "server/services/services.h"

namespace roarkv {
namespace {

using Test = ClientFilter::Test;

Test has_text(std::string Profile::* field, std::string_view text) {
  return [field, text](const Profile& client) { return client.*field == text; };
}

template <std::string Profile::* kField>
Result<Test> by_text(ServerCall& call) {
  return has_text(kField, call.args.take());
}

Result<Test> by_user(ServerCall& call) {
  const std::string_view name = call.args.take();
  if (call.server.users.find(name) == nullptr) return fail("No such user '{}'", name);
  return has_text(&Profile::user, name);
}

Result<Test> by_ids(ServerCall& call) {
  Args& args = call.args;
  const bool kills = call.command.last_name() == "kill";
  const Error bad{kills ? "client-id should be greater than 0" : "Invalid client ID"};
  std::set<uint64_t> ids;
  do {
    ids.insert(TRY(args.next_integer(kills ? 1 : INT64_MIN, INT64_MAX, bad)));
  } while (!args.done() && parse_integer(args.rest().front()));
  return [ids](const Profile& client) { return ids.contains(client.id); };
}

Result<Test> by_type(ServerCall& call) {
  const std::string_view name = call.args.take();
  const std::string type = to_lower(name);
  if (type == "normal")
    return [](const Profile& client) { return !client.is('P') && !client.is('S'); };
  if (type == "pubsub") return [](const Profile& client) { return client.is('P'); };
  if (type == "replica" || type == "slave")
    return [](const Profile& client) { return client.is('S'); };
  if (type == "master" || type == "primary") return [](const Profile&) { return false; };
  return fail("Unknown client type '{}'", name);
}

Result<Test> by_host(ServerCall& call) {
  return [host = call.args.take()](const Profile& client) { return client.host() == host; };
}

Result<Test> by_flags(ServerCall& call) {
  const std::string_view flags = call.args.take();
  if (flags.find_first_not_of("ABEIMNOPRSTUbcdeirtux") != std::string_view::npos)
    return fail("Unknown flags found in the provided filter: {}", flags);
  return [flags](const Profile& client) {
    return flags.find_first_not_of(client.flags.empty() ? "N" : client.flags) ==
           std::string_view::npos;
  };
}

Result<Test> by_capabilities(ServerCall& call) {
  const std::string_view letters = call.args.take();
  if (letters.find_first_not_of('r') != std::string_view::npos)
    return fail("Unknown capa found in the provided filter: {}", letters);
  return [letters](const Profile& client) {
    return letters.find_first_not_of(client.capabilities) == std::string_view::npos;
  };
}

Result<Test> by_database(ServerCall& call) {
  const int64_t database = TRY(call.args.next_integer({"DB is not an integer or out of range"}));
  if (database < 0 || database >= call.db.database_count())
    return fail("DB number should be between 0 and {}", call.db.database_count() - 1);
  return [database](const Profile& client) { return client.database == database; };
}

Result<Test> by_seconds_since(Time Profile::* moment, const Error& bad, ServerCall& call) {
  const int64_t seconds = TRY(call.args.next_integer(1, INT64_MAX, bad));
  return [moment, seconds, now = call.db.now()](const Profile& client) {
    return (now - client.*moment) / 1000 >= seconds;
  };
}

// At least two arguments are left.
Result<Test> next_test(ServerCall& call) {
  constexpr std::pair<std::string_view, Result<Test> (*)(ServerCall&)> kNegatable[] = {
      {"id", by_ids},
      {"type", by_type},
      {"user", by_user},
      {"addr", by_text<&Profile::address>},
      {"laddr", by_text<&Profile::local_address>},
      {"ip", by_host},
      {"name", by_text<&Profile::name>},
      {"flags", by_flags},
      {"lib-name", by_text<&Profile::library_name>},
      {"lib-ver", by_text<&Profile::library_version>},
      {"db", by_database},
      {"capa", by_capabilities}};
  const std::string word = to_lower(call.args.take());
  if (word == "maxage")
    return by_seconds_since(&Profile::created, {"maxage should be greater than 0"}, call);
  if (word == "idle")
    return by_seconds_since(&Profile::last_active, {"idle should be greater than 0"}, call);
  for (const auto& [name, read] : kNegatable) {
    if (word == name) return read(call);
    if (word.starts_with("not-") && word.substr(4) == name)
      return Test(std::not_fn(TRY(read(call))));
  }
  return kSyntaxError;
}

}  // namespace

Result<ClientFilter> ClientFilter::parse(ServerCall& call, bool skips_caller) {
  constexpr size_t kMostTests = 64;
  ClientFilter filter;
  while (!call.args.done()) {
    if (call.args.left() < 2 || filter.tests_.size() == kMostTests) return kSyntaxError;
    if (call.args.accept("SKIPME")) {
      skips_caller = call.args.accept("YES");
      if (!skips_caller && !call.args.accept("NO")) return kSyntaxError;
    } else {
      filter.tests_.push_back(TRY(next_test(call)));
    }
  }
  if (skips_caller)
    filter.tests_.emplace_back(
        [id = call.client.profile.id](const Profile& client) { return client.id != id; });
  return filter;
}

ClientFilter ClientFilter::at(std::string_view address) {
  ClientFilter filter;
  filter.tests_.push_back(has_text(&Profile::address, address));
  return filter;
}

bool ClientFilter::matches(const Profile& client) const {
  return std::ranges::all_of(tests_, [&](const Test& test) { return test(client); });
}

}  // namespace roarkv
