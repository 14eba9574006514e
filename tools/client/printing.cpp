#include "tools/client/printing.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

#include <boost/json/serialize.hpp>

#include "tools/client/csv.h"
#include "tools/client/unicode.h"

namespace roarkv::client {
namespace {

using Line = std::span<const ParsedReply>;

bool is_map(const ParsedReply& reply) { return reply.kind == ParsedReply::kMap; }

bool is_list(const ParsedReply& reply) {
  return reply.kind == ParsedReply::kArray || reply.kind == ParsedReply::kSet ||
         reply.kind == ParsedReply::kPush;
}

std::string_view text_of(const ParsedReply& scalar) {
  constexpr std::string_view kFormat = "txt:";
  if (scalar.kind == ParsedReply::kBoolean) return scalar.text == "t" ? "true" : "false";
  if (scalar.kind != ParsedReply::kVerbatim) return scalar.text;
  return scalar.text.substr(std::min(kFormat.size(), scalar.text.size()));
}

std::vector<Line> lines_of(const ParsedReply& reply) {
  if (!is_aggregate(reply)) return {Line(&reply, 1)};
  std::vector<Line> lines;
  const size_t step = is_map(reply) ? 2 : 1;
  for (size_t i = 0; i < reply.elements.size(); i += step) {
    const ParsedReply& first = reply.elements[i];
    lines.push_back(step == 1 && is_list(first) ? Line(first.elements) : Line(&first, step));
  }
  return lines;
}

std::string join(std::string_view open, size_t count, std::string_view separator,
                 std::string_view close, const auto& item) {
  std::string text(open);
  for (size_t i = 0; i < count; ++i) text.append(i == 0 ? "" : separator).append(item(i));
  return text.append(close);
}

std::string json_string(std::string_view bytes) {
  const std::string text = as_utf8(bytes);
  return boost::json::serialize(boost::json::string_view(text));
}

// Numbers keep the server's digits, so none is rounded.
std::string json_value(const ParsedReply& reply) {
  const std::vector<ParsedReply>& parts = reply.elements;
  if (is_list(reply))
    return join("[", parts.size(), ",", "]", [&](size_t i) { return json_value(parts[i]); });
  if (is_map(reply)) {
    return join("{", parts.size() / 2, ",", "}", [&](size_t i) {
      return json_string(text_of(parts[2 * i])) + ':' + json_value(parts[2 * i + 1]);
    });
  }
  if (reply.kind == ParsedReply::kNull) return "null";
  const bool is_literal = reply.kind == ParsedReply::kInteger ||
                          reply.kind == ParsedReply::kBigNumber ||
                          reply.kind == ParsedReply::kBoolean ||
                          (reply.kind == ParsedReply::kDouble &&
                           reply.text.find_first_of("in") == std::string_view::npos);  // inf, nan
  return is_literal ? std::string(text_of(reply)) : json_string(text_of(reply));
}

// A field may be called `rows` or `id`, as a grid's own columns are. The second is then `rows:2`.
std::vector<std::string> json_keys(Line header) {
  std::map<std::string_view, int> uses;
  std::vector<std::string> keys;
  for (const ParsedReply& name : header) {
    const int use = ++uses[name.text];
    keys.push_back(
        json_string(use == 1 ? std::string(name.text) : fmt::format("{}:{}", name.text, use)));
  }
  return keys;
}

std::string aligned_cell(const ParsedReply& cell) {
  if (!is_aggregate(cell)) return printable(text_of(cell));
  if (std::ranges::any_of(cell.elements, is_aggregate)) return printable(json_value(cell));
  return join("", cell.elements.size(), ", ", "",
              [&](size_t i) { return aligned_cell(cell.elements[i]); });
}

void append_columns(std::string& out, const std::vector<Line>& lines, bool has_header,
                    size_t indent) {
  struct Column {
    size_t width = 0;
    bool is_numeric = true;
  };
  std::vector<Column> columns;
  for (size_t i = 0; i < lines.size(); ++i) {
    columns.resize(std::max(columns.size(), lines[i].size()));
    for (size_t k = 0; k < lines[i].size(); ++k) {
      const std::string text = aligned_cell(lines[i][k]);
      columns[k].width = std::max(columns[k].width, display_width(text));
      if (i > 0 || !has_header) columns[k].is_numeric &= text.empty() || is_plain_number(text);
    }
  }

  const auto append_line = [&](size_t count, const auto& text_at) {
    size_t blanks = indent;  // Held back, so that no line ends in padding.
    for (size_t k = 0; k < count; ++k) {
      const std::string text = text_at(k);
      const size_t padding = columns[k].width - display_width(text);
      if (columns[k].is_numeric) blanks += padding;
      if (!text.empty()) out.append(std::exchange(blanks, 0), ' ').append(text);
      blanks += 2 + (columns[k].is_numeric ? 0 : padding);
    }
    out += '\n';
  };
  for (size_t i = 0; i < lines.size(); ++i) {
    append_line(lines[i].size(), [&](size_t k) { return aligned_cell(lines[i][k]); });
    if (i == 0 && has_header)
      append_line(columns.size(), [&](size_t k) { return std::string(columns[k].width, '-'); });
  }
}

// Lines that hold aggregates are opened up, unless they are a grid's.
void append_aligned(std::string& out, const ParsedReply& reply, bool is_grid, size_t indent) {
  std::vector<Line> plain;
  for (const Line line : lines_of(reply)) {
    if (is_grid || line.empty() || line.size() > 2 || line.back().elements.empty()) {
      plain.push_back(line);
      continue;
    }
    append_columns(out, std::exchange(plain, {}), false, indent);
    if (line.size() == 2) append_columns(out, {line.first(1)}, false, indent);
    append_aligned(out, line.back(), false, indent + 2 * (line.size() - 1));
  }
  append_columns(out, plain, is_grid, indent);
}

}  // namespace

bool is_aggregate(const ParsedReply& reply) { return is_map(reply) || is_list(reply); }

std::string to_aligned(const ParsedReply& reply, bool is_grid) {
  if (reply.kind == ParsedReply::kNull) return "(nil)\n";
  if (is_aggregate(reply) && reply.elements.empty()) return "(empty)\n";
  if (reply.kind == ParsedReply::kVerbatim) {
    std::string text(text_of(reply));
    std::erase(text, '\r');
    return printable(text, "\n") + (text.ends_with('\n') ? "" : "\n");
  }
  std::string out;
  append_aligned(out, reply, is_grid, 0);
  return out;
}

std::string to_csv(const ParsedReply& reply) {
  std::string out;
  CsvWriter csv(out);
  for (const Line line : lines_of(reply)) {
    for (const ParsedReply& cell : line) {
      if (cell.kind == ParsedReply::kNull) {
        csv.missing();
      } else if (is_aggregate(cell)) {
        csv.cell(json_value(cell));
      } else {
        csv.cell(text_of(cell));
      }
    }
    csv.end_line();
  }
  return out;
}

std::string to_json(const ParsedReply& reply, bool is_grid) {
  const std::vector<Line> lines = lines_of(reply);
  if (!is_grid || lines.empty()) return json_value(reply) + '\n';
  const std::vector<std::string> keys = json_keys(lines.front());
  return join("[", lines.size() - 1, ",\n ", "]\n", [&](size_t i) {
    const Line line = lines[i + 1];
    return join("{", std::min(keys.size(), line.size()), ",", "}",
                [&](size_t k) { return keys[k] + ':' + json_value(line[k]); });
  });
}

Status print(std::string_view text) {
  std::string escaped;
  if (isatty(STDOUT_FILENO) == 1) text = escaped = printable(text, "\n");
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return {};
  if (errno == EPIPE) std::_Exit(EXIT_FAILURE);  // The reader, such as head, has seen enough.
  return fail("cannot write the output: {}", std::strerror(errno));
}

}  // namespace roarkv::client
