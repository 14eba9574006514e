#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "tools/client/load/column_types.h"

// The second half of a load, which sends what the survey has spooled.
namespace roarkv::client {

class Upload {
 public:
  struct Outcome {
    uint64_t lines_before = 0;  // That the table had of this file already.
    uint64_t new_rows = 0;
    uint64_t events = 0;
    uint64_t old_events = 0;
  };

  Upload(Connection& server, const LoadOptions& options, const std::string& zone, Spool& spool)
      : server_(server), options_(options), zone_(zone), spool_(spool) {}

  // Reads what the table, which must exist, remembers of its loads.
  Status recall();

  // Whether an earlier run of this command has sent any of the files.
  bool has_begun(std::span<const SurveyedFile> files) const;

  // Fails if a file's events would be doubled, or if the table took some with other options, since
  // to go on would mix two readings of the file.
  Status check(std::span<const SurveyedFile> files) const;

  // The files must come in the spool's order.
  Result<Outcome> send(SurveyedFile& file, std::span<const ColumnType> types);

 private:
  std::string digest_of_events(const SurveyedFile& file) const;
  std::string digest_of_options() const;

  // From a load's name to its count of lines. A name is the two digests, and then the marks of the
  // file's first and last event.
  using Loads = std::map<std::string, uint64_t>;
  const Loads::value_type* find_load(const std::string& prefix) const;  // Or null.
  const Loads::value_type* own_load(const SurveyedFile& file) const;
  std::string name_of(const SurveyedFile& file) const;

  Connection& server_;
  const LoadOptions& options_;
  const std::string zone_;
  Spool& spool_;
  Loads loads_;
};

}  // namespace roarkv::client
