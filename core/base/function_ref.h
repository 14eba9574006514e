#pragma once

#include <type_traits>
#include <utility>

namespace roarkv {

template <typename Signature>
class FunctionRef;

// A callback parameter that does not own its target, as std::function_ref will be in C++26.
template <typename R, typename... Args>
class FunctionRef<R(Args...)> {
 public:
  template <typename F>
    requires std::is_invocable_r_v<R, const F&, Args...>
  FunctionRef(const F& target)
      : target_(&target), call_([](const void* erased, Args... args) -> R {
          return (*static_cast<const F*>(erased))(std::forward<Args>(args)...);
        }) {}

  R operator()(Args... args) const { return call_(target_, std::forward<Args>(args)...); }

 private:
  const void* target_;
  R (*call_)(const void*, Args...);
};

}  // namespace roarkv
