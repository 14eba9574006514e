#pragma once

#include <cstdint>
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

  // How many of a file's lines the table has. Fails if it took them with other options, since to go
  // on would mix two readings of the file, and to start again would double its events.
  Result<uint64_t> lines_taken(const SurveyedFile& file);

  // The files must come in the spool's order.
  Result<Outcome> send(SurveyedFile& file, std::span<const ColumnType> types);

 private:
  std::string digest_of_events(const SurveyedFile& file) const;
  std::string digest_of_options() const;

  Connection& server_;
  const LoadOptions& options_;
  const std::string zone_;
  Spool& spool_;
};

}  // namespace roarkv::client
