#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/client/load/profile.h"
#include "tools/client/load/schema.h"
#include "tools/client/load/spool.h"
#include "tools/client/load/time_spelling.h"

// The first half of a load, which reads each file once and sends nothing.
namespace roarkv::client {

// A block of the spool is a list of texts: these, and then a column for each field and property.
// The columns are RT.LOAD's, but for values that are still spelled as the file has them.
enum SpooledPart : uint8_t {
  kIds,
  kTimes,
  kUnsettledTimes,  // A list, with a text for each time that is TimeReader::kUnsettled.
  kEvents,
  kFirstValues,
};

// A file's first or last event, by which a file is known again after it has been edited.
struct EdgeEvent {
  std::string id;      // Quoted.
  std::string digest;  // Of its id, time and name.
};

struct SurveyedFile {
  // Puts the file's name before a failure's message.
  Status blame(const Status& failure) const;

  std::string name;
  IdProfile ids;
  TimeReader times;
  std::vector<ValueProfile> values;  // One for each of the options' values.
  LineReader::Dialect dialect = LineReader::Dialect::kOther;
  std::string digest;
  EdgeEvent first_event, last_event;  // If it has events.
  uint64_t blocks = 0;
  uint64_t lines = 0;  // In those blocks.
  uint64_t lines_without_id = 0;
};

// `table` is what the table has now, or will be made with. `zone` is that of times with no offset.
Result<std::vector<SurveyedFile>> survey(const LoadOptions& options, const Schema& table,
                                         const tables::Zone& zone, Spool& spool);

}  // namespace roarkv::client
