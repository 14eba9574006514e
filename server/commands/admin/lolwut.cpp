// LOLWUT, which by Redis's custom draws something and signs it with the version.
#include "server/base/version.h"
#include "server/command/call.h"

namespace roarkv {
namespace {

// Each line is a bitmap made from the one above: a bit and its two neighbours choose a bit of
// `rule`. That is Wolfram's elementary cellular automaton.
std::string draw(int64_t rule, size_t columns, size_t rows) {
  std::string picture;
  std::string line(columns, ' ');
  line[columns / 2] = '#';
  for (size_t row = 0; row < rows; ++row) {
    (picture += line) += '\n';
    const std::string above = line.back() + line + line.front();
    for (size_t at = 0; at < columns; ++at) {
      const int pattern =
          4 * int{above[at] == '#'} + 2 * int{above[at + 1] == '#'} + int{above[at + 2] == '#'};
      line[at] = (rule >> pattern & 1) != 0 ? '#' : ' ';
    }
  }
  return picture;
}

Status lolwut(Call& call) {
  Args& args = call.args;
  // There is one picture, whichever version's is asked for.
  if (args.left() >= 2 && args.accept("VERSION")) TRY(args.next_integer());
  const auto next_within = [&](int64_t least, int64_t most, int64_t usual) -> Result<int64_t> {
    return args.done() ? usual : std::clamp(TRY(args.next_integer()), least, most);
  };
  const int64_t columns = TRY(next_within(1, 200, 63));
  const int64_t rows = TRY(next_within(1, 200, 32));
  const int64_t rule = TRY(next_within(0, 255, 30));
  return call.reply.verbatim(fmt::format("{}Rule {}. roarkv {}, Redis ver. {}\n",
                                         draw(rule, columns, rows), rule, version(),
                                         kRedisVersion));
}

constexpr Command kCommands[] = {
    {.name = "lolwut",
     .arity = -1,
     .flags = kRead | kFast,
     .run = lolwut,
     .syntax = "[VERSION version] [columns [rows [rule]]]",
     .summary = "Draws a cellular automaton, and gives the version."},
};

}  // namespace

Family lolwut_commands() { return {"server", kCommands}; }

}  // namespace roarkv
