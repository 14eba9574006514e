#include "server/scripting/scripts.h"

#include "protocol/words.h"
#include "server/base/digest.h"

namespace roarkv {
namespace {

// Returns the source that is left.
Result<std::string_view> read_flags(std::string_view source, Routine& script) {
  if (!source.starts_with("#!")) return source;
  const Shebang shebang = TRY(Shebang::parse(source));
  if (shebang.engine != "lua")
    return fail("Unexpected engine in script shebang: #!{}", shebang.engine);
  script.declares_flags = true;
  for (const std::string_view option : shebang.options) {
    constexpr std::string_view kFlags = "flags=";
    if (!option.starts_with(kFlags)) return fail("Unknown lua shebang option: {}", option);
    for (size_t at = kFlags.size(); at < option.size();) {
      const std::string_view flag = option.substr(at, option.find(',', at) - at);
      if (!script.add_flag(flag)) return fail("Unexpected flag in script shebang: {}", flag);
      at += flag.size() + 1;
    }
  }
  return shebang.body;
}

}  // namespace

Result<Shebang> Shebang::parse(std::string_view source) {
  const size_t end = source.find('\n');
  const auto words = split_words(source.substr(0, end));
  if (end == std::string_view::npos || !words) return Error{"Invalid script shebang"};
  return Shebang{words->front().substr(2), {words->begin() + 1, words->end()}, source.substr(end)};
}

Result<const Routine*> Scripts::load(std::string_view source, bool pin, Counter& evictions) {
  constexpr size_t kMostUnpinned = 500;
  Routine script{.name = sha1_hex(source)};
  Script* kept = touch(script.name);
  if (kept == nullptr) {
    script.code = TRY(interpreter_.compile_script(TRY(read_flags(source, script))));
    kept = &(scripts_[script.name] = {script, std::string(source),
                                      unpinned_.insert(unpinned_.end(), script.name)});
    source_bytes_ += source.size();
  }
  if (pin && kept->place) unpinned_.erase(*std::exchange(kept->place, std::nullopt));
  if (unpinned_.size() > kMostUnpinned) {
    const auto oldest = scripts_.extract(unpinned_.front());
    interpreter_.release(oldest.mapped().routine);
    source_bytes_ -= oldest.mapped().source.size();
    evictions.add();
    unpinned_.pop_front();
  }
  return &kept->routine;
}

const Routine* Scripts::use(std::string_view digest) {
  const Script* script = touch(to_lower(digest));
  return script == nullptr ? nullptr : &script->routine;
}

const std::string* Scripts::source_of(std::string_view digest) const {
  const auto found = scripts_.find(to_lower(digest));
  return found != scripts_.end() ? &found->second.source : nullptr;
}

void Scripts::clear() {
  for (const auto& [digest, script] : scripts_) interpreter_.release(script.routine);
  scripts_.clear();
  unpinned_.clear();
  source_bytes_ = 0;
}

Scripts::Script* Scripts::touch(const std::string& digest) {
  const auto found = scripts_.find(digest);
  if (found == scripts_.end()) return nullptr;
  Script& script = found->second;
  if (script.place) unpinned_.splice(unpinned_.end(), unpinned_, *script.place);
  return &script;
}

}  // namespace roarkv
