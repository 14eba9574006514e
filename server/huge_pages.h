#pragma once

#include "core/base/background.h"

namespace roarkv {

// Has the kernel back the process's densely used memory with huge pages, which spares a random
// lookup most of its address translation. Asking for them in advance would round every gap up too.
// Before Linux 6.1 this does nothing.
class HugePages {
 public:
  HugePages();

 private:
  Background::Rest step();

  long faults_at_last_pass_ = 0;
  Background thread_;
};

}  // namespace roarkv
