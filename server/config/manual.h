#pragma once

namespace CLI {
class App;
}

namespace roarkv {

// Adds `--generate man|bash|zsh`, which prints the program's man page or completion script and then
// ends the parsing as --help does.
//
// An option's type name decides what completes its value: FILE or PATH, DIR, or words such as
// `yes|no`. CLI11's checks for paths and for members of a set have the same effect.
void add_manual_option(CLI::App& app);

}  // namespace roarkv
