#include "core/table/calendar.h"
#include "tests/support/command_test.h"

namespace roarkv {
namespace {

// Writes that go on in the background, while midnight passes and KEEP drops a day.
class LongTableWrites : public CommandTest {
 protected:
  std::string run_over_midnight(const std::vector<std::string>& words) {
    expect({{"RT.CREATE t IDS INT KEEP 1", "OK"},
            {"RT.TRACK t 1 login *", "1"},
            {"RT.TRACK t 2 login *", "1"}});
    Session writer(node());
    writer.send(words);
    node().advance(tables::kDayLength);
    return writer.receive();
  }
};

TEST_F(LongTableWrites, ADeleteIsNotRefused) {
  std::vector<std::string> words = {"RT.DEL", "t"};
  for (int id = 2; id < 30'000; ++id) words.push_back(std::to_string(id));
  EXPECT_EQ(run_over_midnight(words), "1");
  restart();
  expect({{"RT.QUERY t all()", R"([["id"], [1]])"}, {"RT.COUNT t did(login)", "0"}});
}

TEST_F(LongTableWrites, AnAlterIsNotRefused) {
  std::vector<std::string> words = {"RT.ALTER", "t"};
  for (int field = 0; field < 50; ++field)
    words.insert(words.end(), {"FIELD", fmt::format("f{}", field), "INT"});
  EXPECT_EQ(run_over_midnight(words), "OK");
  restart();
  expect({{"RT.SET t 1 f49 7", "0"}, {"RT.COUNT t did(login)", "0"}});
}

}  // namespace
}  // namespace roarkv
