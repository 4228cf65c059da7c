/* gort.hpp: gort for C++17, in a header. docs/cxx.md is its manual.
 *
 * Each wrapper keeps the contract of the call in gort.h that it is named for, and `get()` gives the
 * C object. What a wait may end in (a timeout, a cancellation, a closed channel, an I/O error) is a
 * negative errno in the result. Failing to make an object or a goroutine is an exception. */
#ifndef GORT_HPP
#define GORT_HPP

#include <gort.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <forward_list>
#include <iterator>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>

namespace gort {

/* ---- Deadlines and results ---- */

/* When a wait gives up: a gort_time, a point on the steady clock, or a duration from now. */
class deadline {
  public:
    constexpr deadline(gort_time time) noexcept : time_(time) {}
    template <typename Rep, typename Period>
    deadline(std::chrono::duration<Rep, Period> from_now) : time_(gort_after(saturate(from_now))) {}
    template <typename Duration>
    deadline(std::chrono::time_point<std::chrono::steady_clock, Duration> point)
        : time_{saturate(point.time_since_epoch())} {} /* that clock is CLOCK_MONOTONIC */

    constexpr operator gort_time() const noexcept {
        return time_;
    }

  private:
    template <typename Duration> static int64_t saturate(Duration length) {
        constexpr double most = 9e18; /* a little under INT64_MAX */
        double ns = std::chrono::duration<double, std::nano>(length).count();
        return !(ns > 0)    ? 0
               : ns >= most ? INT64_MAX
                            : std::chrono::ceil<std::chrono::nanoseconds>(length).count();
    }

    gort_time time_;
};

inline constexpr deadline forever = GORT_FOREVER;
inline constexpr deadline no_wait = GORT_NO_WAIT;

/* A value, or the negative errno that explains its absence. */
template <typename T> class result : public std::optional<T> {
  public:
    template <typename... Args>
    explicit result(std::in_place_t, Args &&...args)
        : std::optional<T>(std::in_place, std::forward<Args>(args)...) {}
    result(std::nullopt_t, int error) noexcept : error_(error) {}

    int error() const noexcept {
        return error_;
    }

  private:
    int error_ = 0;
};

/* [parks] [cancels] Returns 0 or -ECANCELED. */
inline int sleep(deadline until) {
    return gort_sleep_until(until);
}

/* Whether the caller's context has ended. */
inline bool cancelled() noexcept {
    return gort_ctx_error(gort_ctx_current()) != 0;
}

namespace detail {

template <typename T> T *made(T *object) {
    return object ? object : throw std::bad_alloc();
}

inline void check(int error, const char *what) {
    if (error < 0) {
        throw std::system_error(-error, std::generic_category(), what);
    }
}

struct pinned {
    pinned() = default;
    pinned(const pinned &) = delete;
    pinned &operator=(const pinned &) = delete;
};

template <auto Free> struct freer {
    template <typename T> void operator()(T *object) const noexcept {
        Free(object);
    }
};

/* One reference to a counted object, or NULL. */
template <typename T, T *(*Retain)(T *), void (*Release)(T *)> class counted {
  public:
    explicit counted(T *taken_over) noexcept : object_(taken_over) {}
    counted(const counted &other) noexcept : object_(Retain(other.object_)) {}
    counted(counted &&other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
    counted &operator=(counted other) noexcept {
        std::swap(object_, other.object_);
        return *this;
    }
    ~counted() {
        Release(object_);
    }

    T *get() const noexcept {
        return object_;
    }

  private:
    T *object_;
};

/* A callable on its way to a goroutine. A small and plain one travels in the goroutine's own copy
 * of its argument, and any other on the heap. */
template <typename F> struct task {
    static constexpr bool by_copy =
        std::is_trivially_copyable_v<F> && sizeof(F) <= 256 && alignof(F) <= alignof(void *);

    static void destroy(void *arg) {
        if constexpr (!by_copy) {
            delete static_cast<F *>(arg);
        }
    }

    template <typename Result> static Result run(void *arg) {
        GORT_DEFER(destroy, arg); /* gort_exit may have to pass over a destructor */
        return static_cast<Result>((*static_cast<F *>(arg))());
    }

    /* `spawn(attr, arg)` returns what gort_go does. */
    template <typename Spawn>
    [[gnu::always_inline]] static int start(gort_attr attr, F fn, Spawn spawn) {
        attr.arg_size = by_copy ? sizeof(F) : 0;
        F *arg = std::addressof(fn);
        if constexpr (!by_copy) {
            arg = new F(std::move(fn));
        }
        int error = spawn(&attr, static_cast<void *>(arg));
        if (error) {
            destroy(static_cast<void *>(arg));
        }
        return error;
    }
};

} // namespace detail

/* ---- Goroutines ---- */

/* Runs `fn()` in a new goroutine, which owns it. An exception that leaves it calls std::terminate.
 * `attr.arg_size` is ignored. Throws std::system_error where gort_go_with fails. */
template <typename F> [[gnu::always_inline]] inline void go(const gort_attr &attr, F fn) {
    using task = detail::task<F>;
    int error = task::start(attr, std::move(fn), [](const gort_attr *with, void *arg) {
        return gort_go_with(with, task::template run<void>, arg);
    });
    detail::check(error, "gort::go");
}

template <typename F> [[gnu::always_inline]] inline void go(F fn) {
    gort::go(gort_attr{}, std::move(fn));
}

enum class priority : unsigned { normal = 0, background = GORT_BACKGROUND, urgent = GORT_URGENT };

/* Gives the caller a priority until the end of the scope. What it starts meanwhile keeps it. */
class with_priority : detail::pinned {
  public:
    explicit with_priority(priority wanted) noexcept
        : old_(gort_set_priority(static_cast<unsigned>(wanted))) {}
    ~with_priority() {
        gort_set_priority(static_cast<unsigned>(old_));
    }

  private:
    int old_;
};

/* How long ago the caller was last woken, or spawned: the time since gort_ready_since. */
inline std::chrono::nanoseconds time_since_ready() noexcept {
    return std::chrono::nanoseconds(gort_since(gort_ready_since()));
}

/* gort_allow_migration, for the object that holds a function or a variable. Returns the same. */
template <typename T> int allow_migration(T *in_object) noexcept {
    return gort_allow_migration(reinterpret_cast<const void *>(in_object));
}

/* A T for each goroutine that uses it, which is destroyed as that goroutine ends. Those that
 * outlive the `local` itself are never destroyed. Throws std::system_error if no key is left. */
template <typename T> class local : detail::pinned {
  public:
    local() {
        gort_fn destroy = [](void *value) { delete static_cast<T *>(value); };
        detail::check(gort_key_new(&key_, destroy), "gort::local");
    }
    ~local() {
        gort_key_free(key_);
    }

    /* The caller's, which is made on first use. */
    T &operator*() const {
        if (void *value = gort_key_get(key_)) {
            return *static_cast<T *>(value);
        }
        auto value = std::make_unique<T>();
        detail::check(gort_key_set(key_, value.get()), "gort::local");
        return *value.release();
    }
    T *operator->() const {
        return std::addressof(**this);
    }
    gort_key get() const noexcept {
        return key_;
    }

  private:
    gort_key key_ = 0;
};

/* ---- Channels and select ---- */

namespace detail {

/* What stands for a T in the C channel: its bytes if they are all there is to it, and otherwise a
 * pointer to it, which the sender's `outgoing`, the channel or the receiver's `incoming` owns. */
template <typename T>
inline constexpr bool by_bytes = std::is_trivially_copyable_v<T> && sizeof(T) < 64 * 1024;

template <typename T, bool = by_bytes<T>> class incoming : pinned {
  public:
    void *elem() noexcept {
        return bytes_;
    }
    T &&take() noexcept {
        return std::move(*std::launder(reinterpret_cast<T *>(bytes_)));
    }

  private:
    alignas(T) unsigned char bytes_[sizeof(T)];
};

template <typename T> class incoming<T, false> : pinned {
  public:
    ~incoming() {
        delete box_;
    }
    void *elem() noexcept {
        return static_cast<void *>(&box_);
    }
    T &&take() noexcept {
        return std::move(*box_);
    }

  private:
    T *box_ = nullptr;
};

template <typename T> result<T> received(incoming<T> &slot, int error) {
    return error ? result<T>(std::nullopt, error) : result<T>(std::in_place, slot.take());
}

template <typename T, bool = by_bytes<T>> class outgoing : pinned {
  public:
    explicit outgoing(const T &value) noexcept : value_(std::addressof(value)) {}
    void *elem() noexcept {
        return const_cast<T *>(value_);
    }
    void settle(bool /*sent*/) noexcept {}

  private:
    const T *value_;
};

template <typename T> class outgoing<T, false> : pinned {
  public:
    explicit outgoing(const T &value) : box_(new T(value)) {}
    explicit outgoing(T &&value) : box_(new T(std::move(value))), source_(std::addressof(value)) {}
    ~outgoing() {
        delete box_;
    }
    void *elem() noexcept {
        return static_cast<void *>(&box_);
    }
    void settle(bool sent) {
        if (sent) {
            box_ = nullptr;
        } else if constexpr (std::is_move_assignable_v<T>) {
            if (source_) {
                *source_ = std::move(*box_);
            }
        }
    }

  private:
    T *box_;
    T *source_ = nullptr;
};

template <typename T, typename F> struct recv_case {
    gort_chan *chan;
    F handler;
    incoming<T> slot;

    gort_case describe() noexcept {
        return {chan, slot.elem(), GORT_OP_RECV, 0};
    }
    const void *moved_from() const noexcept {
        return nullptr;
    }
    void settle(bool /*done*/) noexcept {}
    void finish(int error) {
        handler(received(slot, error));
    }
};

template <typename T, typename F> struct send_case {
    gort_chan *chan;
    F handler;
    const void *source;
    outgoing<T> slot;

    gort_case describe() noexcept {
        return {chan, slot.elem(), GORT_OP_SEND, 0};
    }
    const void *moved_from() const noexcept {
        return source;
    }
    void settle(bool done) {
        slot.settle(done);
    }
    void finish(int error) {
        handler(error);
    }
};

template <typename F> struct done_case {
    gort_chan *chan;
    F handler;

    gort_case describe() noexcept {
        return {chan, nullptr, GORT_OP_RECV, 0};
    }
    const void *moved_from() const noexcept {
        return nullptr;
    }
    void settle(bool /*done*/) noexcept {}
    void finish(int /*error*/) {
        handler();
    }
};

} // namespace detail

/* A channel of T. A copy is another reference to the same channel, so capture it by value. */
template <typename T>
class chan : public detail::counted<gort_chan, gort_chan_retain, gort_chan_release> {
    static_assert(std::is_object_v<T> && !std::is_const_v<T> && std::is_move_constructible_v<T>,
                  "a channel's elements must be objects that can be moved");

  public:
    chan() : chan(std::size_t{0}) {}
    template <typename Size, typename = std::enable_if_t<std::is_integral_v<Size>>>
    explicit chan(Size capacity)
        : counted(detail::made(make(static_cast<std::size_t>(capacity)))) {}
    /* Go's nil channel, which is never ready. */
    chan(std::nullptr_t) noexcept : counted(nullptr) {}

    /* Another reference to a channel made in C, such as a timer's. It panics if the size is wrong.
     */
    static chan share(gort_chan *ch) {
        static_assert(detail::by_bytes<T>, "C can send only what is trivially copyable");
        return chan(counted(gort_chan_retain(gort_chan_sized(ch, sizeof(T)))));
    }

    /* [parks] [cancels] Returns 0, or an error such as -EPIPE. After an error the value has been
     * moved back, if T can be assigned. */
    int send(T &&value, deadline until = forever) const {
        return transfer(detail::outgoing<T>(std::move(value)), until);
    }
    int send(const T &value, deadline until = forever) const {
        return transfer(detail::outgoing<T>(value), until);
    }

    /* [parks] [cancels] The error is -EPIPE once the channel is closed and empty. */
    result<T> recv(deadline until = forever) const {
        detail::incoming<T> slot;
        return detail::received(slot, (gort_chan_recv_until)(get(), slot.elem(), until));
    }

    int close() const {
        return gort_chan_close(get());
    }
    std::size_t size() const noexcept {
        return gort_chan_len(get());
    }
    std::size_t capacity() const noexcept {
        return gort_chan_cap(get());
    }

    /* Cases for gort::select, to be written in the call. The first one's handler takes a result<T>.
     * The others' take the result of the send. */
    template <typename F> [[nodiscard]] detail::recv_case<T, F> on_recv(F handler) const {
        return {get(), std::move(handler), {}};
    }
    template <typename F>
    [[nodiscard]] detail::send_case<T, F> on_send(T &&value, F handler) const {
        return {get(), std::move(handler), detail::by_bytes<T> ? nullptr : std::addressof(value),
                detail::outgoing<T>(std::move(value))};
    }
    template <typename F>
    [[nodiscard]] detail::send_case<T, F> on_send(const T &value, F handler) const {
        return {get(), std::move(handler), nullptr, detail::outgoing<T>(value)};
    }

  private:
    explicit chan(counted reference) noexcept : counted(std::move(reference)) {}

    static gort_chan *make(std::size_t capacity) noexcept {
        if constexpr (detail::by_bytes<T>) {
            return gort_chan_new(sizeof(T), capacity);
        } else {
            return gort_chan_new_with(sizeof(T *), capacity,
                                      [](void *elem) { delete *static_cast<T **>(elem); });
        }
    }

    int transfer(detail::outgoing<T> &&slot, deadline until) const {
        int error = (gort_chan_send_until)(get(), slot.elem(), until);
        slot.settle(error == 0);
        return error;
    }
};

/* [parks] [cancels] Performs one case and calls its handler, once the values of the sends that did
 * not happen have been moved back. Returns the case's index, or an error of gort_select.
 * Throws std::invalid_argument if two cases move the same value. */
template <typename... Cases> int select_until(deadline until, Cases &&...cases) {
    static_assert((!std::is_reference_v<Cases> && ...), "write each case in the call");
    constexpr int count = sizeof...(Cases);
    gort_case plain[] = {cases.describe()..., gort_case{}};
    const void *sources[] = {cases.moved_from()..., nullptr};
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < i; j++) {
            if (sources[i] && sources[i] == sources[j]) {
                throw std::invalid_argument("gort::select: two cases move the same value");
            }
        }
    }
    int chosen = gort_select(plain, count, until);
    [[maybe_unused]] int error = chosen < 0 ? chosen : plain[chosen].result, index = 0;
    (cases.settle(index++ == chosen && error == 0), ...);
    index = 0;
    ((index++ == chosen ? cases.finish(error) : void()), ...);
    return chosen;
}

template <typename... Cases> int select(Cases &&...cases) {
    return gort::select_until(forever, std::forward<Cases>(cases)...);
}

/* ---- Contexts ---- */

/* A reference to a context. Dropping the last one cancels it. */
class context : public detail::counted<gort_ctx, gort_ctx_retain, gort_ctx_release> {
  public:
    /* The context that never ends. */
    context() noexcept : counted(nullptr) {}

    static context share(gort_ctx *ctx) noexcept {
        return context(gort_ctx_retain(ctx));
    }
    static context current() noexcept {
        return share(gort_ctx_current());
    }
    [[nodiscard]] context child(deadline until = forever) const {
        return context(detail::made(gort_ctx_new(get(), until)));
    }

    void cancel() const noexcept {
        gort_ctx_cancel(get());
    }
    int error() const noexcept {
        return gort_ctx_error(get());
    }
    /* A case for gort::select, whose handler takes nothing. */
    template <typename F> [[nodiscard]] detail::done_case<F> on_done(F handler) const {
        return {gort_ctx_done(get()), std::move(handler)};
    }

  private:
    explicit context(gort_ctx *taken_over) noexcept : counted(taken_over) {}
};

namespace detail {

/* It is a deferred call as well as a destructor, so that no panic can pass it over. */
class scope : pinned {
  public:
    scope(gort_ctx *parent, deadline until)
        : deferred_(gort_defer_begin(&deferred_, gort_scope_end, gort_scope_begin(parent, until))) {
    }
    ~scope() {
        gort_defer_end(&deferred_);
    }
    static void *operator new(std::size_t) = delete;

  private:
    gort_defer deferred_;
};

} // namespace detail

/* GORT_WITH_DEADLINE, GORT_SHIELD and GORT_WITH_CONTEXT, as local variables. */
struct with_deadline : detail::scope {
    [[nodiscard]] explicit with_deadline(deadline until) : scope(gort_ctx_current(), until) {}
};
struct shield : detail::scope {
    [[nodiscard]] explicit shield(deadline until) : scope(nullptr, until) {}
};
struct with_context : detail::scope {
    [[nodiscard]] explicit with_context(const context &ctx) : scope(ctx.get(), forever) {}
};

/* ---- Groups ---- */

/* Goroutines that succeed or fail together, and never outlive it. A member fails by throwing, or by
 * returning a nonzero int. The first failure cancels the rest, and is the only one reported. */
class group : detail::pinned {
  public:
    /* At most `limit` members run at once; 0 means no limit. */
    explicit group(std::size_t limit = 0, const context &parent = context::current())
        : outcome_(std::make_unique<outcome>()),
          group_(detail::made(gort_group_new(parent.get(), limit))),
          context_(context::share(gort_group_ctx(group_))) {}

    /* [parks] Joins it, if that has not been done. While an exception, a panic or gort_exit is
     * leaving its block it cancels the members first. Otherwise it throws what one threw. */
    ~group() noexcept(false) { // NOLINT(bugprone-exception-escape)
        if (std::uncaught_exceptions() > exceptions_at_start_) {
            cancel();
            wait();
        } else {
            join();
        }
    }

    /* [parks] [cancels] Starts `fn()` as a member. Returns false instead if the group has a limit
     * and a member has failed, which `join` will report. Throws std::system_error where
     * gort_group_go_with fails otherwise, and std::logic_error after the join. */
    template <typename F> bool go(const gort_attr &attr, F fn) {
        if (!group_) {
            throw std::logic_error("gort::group::go: the group has been joined");
        }
        using task = detail::task<member<F>>;
        int error = task::start(
            attr, {outcome_.get(), std::move(fn)}, [&](const gort_attr *with, void *arg) {
                return gort_group_go_with(group_, with, task::template run<int>, arg, GORT_FOREVER);
            });
        if (error != -ECANCELED || !outcome_->failed) {
            detail::check(error, "gort::group::go");
        }
        return error == 0;
    }
    template <typename F> bool go(F fn) {
        return go(gort_attr{}, std::move(fn));
    }

    /* [parks] Waits for every member. Rethrows the first failure or returns it, or returns 0. */
    int join() {
        wait();
        if (outcome_->exception) {
            std::rethrow_exception(std::exchange(outcome_->exception, nullptr));
        }
        return outcome_->failure;
    }

    void cancel() const noexcept {
        context_.cancel();
    }
    const context &ctx() const noexcept {
        return context_;
    }

  private:
    /* What members write. It is on the heap, since the group may be a local of a packed stack. */
    struct outcome {
        std::atomic<bool> failed{false}; /* whoever sets it writes the two below */
        int failure = 0;
        std::exception_ptr exception;

        int fail(int with, std::exception_ptr thrown) noexcept {
            if (!failed.exchange(true)) {
                failure = with;
                exception = std::move(thrown);
            }
            return with;
        }
    };

    template <typename F> struct member {
        outcome *shared;
        F fn;

        int operator()() {
            using returned = std::invoke_result_t<F &>;
            static_assert(std::is_void_v<returned> || std::is_same_v<returned, int>,
                          "a member returns nothing, or an int that is 0 for success");
            try {
                if constexpr (std::is_void_v<returned>) {
                    fn();
                } else if (int failure = fn()) {
                    return shared->fail(failure, nullptr);
                }
                return 0;
            } catch (...) {
                return shared->fail(-ECANCELED, std::current_exception());
            }
        }
    };

    void wait() noexcept {
        if (group_) {
            gort_group_join(group_); /* meanwhile members may use group_ to add others */
            group_ = nullptr;
            cancel();
        }
    }

    std::unique_ptr<outcome> outcome_;
    gort_group *group_;
    context context_;
    int exceptions_at_start_ = std::uncaught_exceptions();
};

/* ---- Tasks and parallel loops ---- */

namespace detail {

/* Carries the first exception of many parallel calls to whoever waits for them. */
class first_exception : pinned {
  public:
    /* Returns the int that `fn` returns, if it does, or -ECANCELED if it throws. */
    template <typename F, typename... Args> int call(F &&fn, Args &&...args) {
        using returned = std::invoke_result_t<F &, Args...>;
        static_assert(std::is_void_v<returned> || std::is_same_v<returned, int>,
                      "the function returns nothing, or an int that is 0 for success");
        try {
            if constexpr (std::is_void_v<returned>) {
                fn(std::forward<Args>(args)...);
                return 0;
            } else {
                return fn(std::forward<Args>(args)...);
            }
        } catch (...) {
            if (!is_set_.exchange(true)) {
                exception_ = std::current_exception();
            }
            return -ECANCELED;
        }
    }

    bool has_one() const noexcept {
        return is_set_;
    }
    int rethrow_or(int result) {
        if (exception_) {
            std::rethrow_exception(std::exchange(exception_, nullptr));
        }
        return result;
    }

  private:
    std::atomic<bool> is_set_{false};
    std::exception_ptr exception_;
};

/* Turns a lambda into a C callback, whose last argument points at the lambda. */
template <typename F, typename Result, typename... Args> Result call_back(Args... args, void *fn) {
    return (*static_cast<F *>(fn))(args...);
}

template <typename State, typename Item, auto Stage> int stage(void *place, void *arg) {
    State &state = *static_cast<State *>(arg);
    return state.thrown.call([&] { return (state.*Stage)(*static_cast<Item **>(place)); });
}

template <typename Range>
using if_random_access =
    std::enable_if_t<std::is_base_of_v<std::random_access_iterator_tag,
                                       typename std::iterator_traits<decltype(std::begin(
                                           std::declval<Range &>()))>::iterator_category>>;

template <typename Iterator> decltype(auto) element_at(const Iterator &begin, std::size_t index) {
    return *(begin + static_cast<typename std::iterator_traits<Iterator>::difference_type>(index));
}

} // namespace detail

/* Forks `fn()`, as in `gort::task left([&] { return count(node->left); });`. */
template <typename F> class task : detail::pinned {
    using returned = std::invoke_result_t<F &>;
    static_assert(!std::is_reference_v<returned>, "a task returns a value or nothing");

  public:
    [[nodiscard]] explicit task(F fn) : fn_(std::move(fn)) {
        gort_task_fork(&task_, run, this);
    }

    /* [parks] Joins it, if that has not been done. It throws what the call threw, unless another
     * exception is in flight. */
    ~task() noexcept(false) { // NOLINT(bugprone-exception-escape)
        if (!is_joined_) {
            gort_task_join(&task_);
            if (exception_ && std::uncaught_exceptions() == 0) {
                std::rethrow_exception(exception_);
            }
        }
    }

    /* [parks] Returns the call's result, or rethrows its exception. */
    returned join() {
        if (is_joined_) {
            throw std::logic_error("gort::task::join: the task has been joined");
        }
        is_joined_ = true;
        gort_task_join(&task_);
        if (exception_) {
            std::rethrow_exception(exception_);
        }
        if constexpr (!std::is_void_v<returned>) {
            return std::move(*result_); // NOLINT(bugprone-unchecked-optional-access)
        }
    }

  private:
    static void run(void *arg) {
        task &self = *static_cast<task *>(arg);
        try {
            if constexpr (std::is_void_v<returned>) {
                self.fn_();
            } else {
                self.result_.emplace(self.fn_());
            }
        } catch (...) {
            self.exception_ = std::current_exception();
        }
    }

    gort_task task_;
    F fn_;
    std::optional<std::conditional_t<std::is_void_v<returned>, char, returned>> result_;
    std::exception_ptr exception_;
    bool is_joined_ = false;
};

/* [parks] Calls all of them, perhaps in parallel, and rethrows the leftmost exception. */
template <typename F, typename... Rest> void parallel_invoke(F &&fn, Rest &&...rest) {
    if constexpr (sizeof...(Rest) == 0) {
        fn();
    } else {
        task others([&] { gort::parallel_invoke(rest...); });
        fn();
        others.join();
    }
}

/* [parks] [cancels] gort_for, with `body(index)` or `body(from, to)`, which may return an int as
 * that call's does. Rethrows the first exception, or else returns the same. */
template <typename F> int parallel_for(std::size_t count, F &&body) {
    detail::first_exception thrown;
    auto piece = [&](std::size_t from, std::size_t to) {
        if constexpr (std::is_invocable_v<F &, std::size_t, std::size_t>) {
            return thrown.call(body, from, to);
        } else {
            int result = 0;
            for (std::size_t i = from; i < to && result == 0; i++) {
                result = thrown.call(body, i);
            }
            return result;
        }
    };
    return thrown.rethrow_or(
        gort_for(count, detail::call_back<decltype(piece), int, std::size_t, std::size_t>, &piece));
}

/* [parks] [cancels] The same with `body(element)`, for a range that has random access. */
template <typename Range, typename F, typename = detail::if_random_access<Range>>
int parallel_for(Range &&range, F &&body) {
    auto begin = std::begin(range);
    return gort::parallel_for(static_cast<std::size_t>(std::end(range) - begin),
                              [&](std::size_t i) { return body(detail::element_at(begin, i)); });
}

/* [parks] [cancels] gort_reduce: combines `map(index)` for each index, in order, by
 * `T combine(T, T)`. Rethrows the first exception. The only error is -ECANCELED. */
template <typename T, typename Map, typename Combine>
result<T> parallel_reduce(std::size_t count, T identity, Map &&map, Combine &&combine) {
    /* C copies bytes, so its value is a pointer to one of these, or NULL for the identity. */
    struct state {
        const T &identity;
        std::remove_reference_t<Map> &map;
        std::remove_reference_t<Combine> &combine;
        gort_mutex lock;
        std::forward_list<T> values;
        detail::first_exception thrown;

        void fold(std::size_t from, std::size_t to, T *&value) {
            if (!value) {
                gort_mutex_lock(&lock);
                GORT_DEFER_UNLOCK(&lock);
                value = std::addressof(values.emplace_front(identity));
            }
            T sum = std::move(*value);
            for (std::size_t i = from; i < to; i++) {
                sum = combine(std::move(sum), map(i));
            }
            *value = std::move(sum);
        }
        void merge(T *&value, T *following) {
            if (value && following) {
                *value = combine(std::move(*value), std::move(*following));
            }
            value = value ? value : following;
        }
    } shared{identity, map, combine, {}, {}, {}};
    T *total = nullptr;
    int error = gort_reduce(
        count, static_cast<void *>(&total), sizeof(void *),
        [](std::size_t from, std::size_t to, void *value, void *arg) {
            state &s = *static_cast<state *>(arg);
            return s.thrown.call([&] { s.fold(from, to, *static_cast<T **>(value)); });
        },
        [](void *value, const void *following, void *arg) {
            state &s = *static_cast<state *>(arg);
            if (!s.thrown.has_one()) {
                s.thrown.call([&] {
                    s.merge(*static_cast<T **>(value), *static_cast<T *const *>(following));
                });
            }
        },
        &shared);
    return shared.thrown.rethrow_or(error)
               ? result<T>(std::nullopt, error)
               : result<T>(std::in_place, std::move(total ? *total : identity));
}

/* [parks] [cancels] The same with `map(element)`. */
template <typename Range, typename T, typename Map, typename Combine,
          typename = detail::if_random_access<Range>>
result<T> parallel_reduce(Range &&range, T identity, Map &&map, Combine &&combine) {
    auto begin = std::begin(range);
    return gort::parallel_reduce(
        static_cast<std::size_t>(std::end(range) - begin), std::move(identity),
        [&](std::size_t i) { return map(detail::element_at(begin, i)); }, combine);
}

/* [parks] [cancels] gort_pipeline. `first()` returns a std::optional, which is empty at the end.
 * `middle` turns its value into another, and `last` takes that, and may return an int as a stage
 * does. Rethrows the first exception, or else returns the same. */
template <typename First, typename Middle, typename Last>
int pipeline(std::size_t window, First &&first, Middle &&middle, Last &&last) {
    using input = std::invoke_result_t<First &>;
    using output = std::decay_t<std::invoke_result_t<Middle &, typename input::value_type>>;
    struct item {
        input in;
        std::optional<output> out;
    };
    struct state {
        std::remove_reference_t<First> &first;
        std::remove_reference_t<Middle> &middle;
        std::remove_reference_t<Last> &last;
        std::forward_list<item> items; /* each of C's points at one, from its first use on */
        detail::first_exception thrown;

        int fill(item *&place) {
            place = place ? place : &items.emplace_front();
            input next = first();
            return next ? (place->in.emplace(std::move(*next)), 0) : -EPIPE;
        }
        // NOLINTBEGIN(bugprone-unchecked-optional-access)
        void work(item *&place) {
            place->out.emplace(middle(std::move(*place->in)));
            place->in.reset();
        }
        std::invoke_result_t<Last &, output> take(item *&place) {
            output value = std::move(*place->out);
            place->out.reset();
            return last(std::move(value));
        }
        // NOLINTEND(bugprone-unchecked-optional-access)
    } shared{first, middle, last, {}, {}};
    return shared.thrown.rethrow_or(
        gort_pipeline(sizeof(void *), window, detail::stage<state, item, &state::fill>,
                      detail::stage<state, item, &state::work>,
                      detail::stage<state, item, &state::take>, nullptr, &shared));
}

/* ---- Locks ---- */

/* For std::lock_guard, std::unique_lock and std::scoped_lock. It may be held across a park. */
class mutex : detail::pinned {
  public:
    void lock() noexcept {
        gort_mutex_lock(&mutex_);
    }
    /* [parks] [cancels] Returns 0, or else why the wait ended. */
    [[nodiscard]] int lock(deadline until) noexcept {
        return gort_mutex_lock_until(&mutex_, until);
    }
    bool try_lock() noexcept {
        return gort_mutex_trylock(&mutex_);
    }
    /* [parks] [cancels] As in std::timed_mutex. These also fail once the context has ended. */
    bool try_lock_for(deadline until) noexcept {
        return lock(until) == 0;
    }
    bool try_lock_until(deadline until) noexcept {
        return lock(until) == 0;
    }
    void unlock() noexcept {
        gort_mutex_unlock(&mutex_);
    }
    gort_mutex *get() noexcept {
        return &mutex_;
    }

  private:
    gort_mutex mutex_{};
};

/* For std::lock_guard, std::unique_lock and std::shared_lock. */
class shared_mutex : detail::pinned {
  public:
    void lock() noexcept {
        gort_rwmutex_lock(&mutex_);
    }
    bool try_lock() noexcept {
        return gort_rwmutex_trylock(&mutex_);
    }
    void unlock() noexcept {
        gort_rwmutex_unlock(&mutex_);
    }
    void lock_shared() noexcept {
        gort_rwmutex_rlock(&mutex_);
    }
    bool try_lock_shared() noexcept {
        return gort_rwmutex_tryrlock(&mutex_);
    }
    void unlock_shared() noexcept {
        gort_rwmutex_runlock(&mutex_);
    }
    gort_rwmutex *get() noexcept {
        return &mutex_;
    }

  private:
    gort_rwmutex mutex_{};
};

class condition_variable : detail::pinned {
  public:
    /* [parks] [cancels] Returns 0 if `ready()` is true, or else why the wait ended. */
    template <typename Predicate>
    [[nodiscard]] int wait(std::unique_lock<mutex> &lock, Predicate ready,
                           deadline until = forever) {
        for (int error = 0; !ready(); error = gort_cond_wait(&cond_, lock.mutex()->get(), until)) {
            if (error) {
                return error;
            }
        }
        return 0;
    }
    void notify_one() noexcept {
        gort_cond_signal(&cond_);
    }
    void notify_all() noexcept {
        gort_cond_broadcast(&cond_);
    }
    gort_cond *get() noexcept {
        return &cond_;
    }

  private:
    gort_cond cond_{};
};

class semaphore {
  public:
    explicit semaphore(std::size_t units) : sema_(detail::made(gort_sema_new(units))) {}

    /* [parks] [cancels] */
    [[nodiscard]] int acquire(std::size_t n = 1, deadline until = forever) noexcept {
        return gort_sema_acquire(get(), n, until);
    }
    void release(std::size_t n = 1) {
        gort_sema_release(get(), n);
    }
    gort_sema *get() const noexcept {
        return sema_.get();
    }

  private:
    std::unique_ptr<gort_sema, detail::freer<gort_sema_free>> sema_;
};

/* ---- I/O. Every call that takes a deadline [parks] and [cancels]. ---- */

/* Owns a gort_fd, or holds the error of the call that should have made one. */
class fd {
  public:
    fd() noexcept = default;
    explicit fd(gort_fd taken_over) noexcept : fd_(taken_over) {}
    fd(fd &&other) noexcept : fd_(other.release()) {}
    fd &operator=(fd other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    /* [parks] if it has a descriptor. */
    ~fd() {
        if (fd_ >= 0) {
            close();
        }
    }

    explicit operator bool() const noexcept {
        return fd_ >= 0;
    }
    int error() const noexcept {
        return fd_ < 0 ? static_cast<int>(fd_) : 0;
    }
    gort_fd get() const noexcept {
        return fd_;
    }
    [[nodiscard]] gort_fd release() noexcept {
        return std::exchange(fd_, -EBADF);
    }

    [[nodiscard]] fd accept(deadline until = forever) const noexcept {
        return fd(gort_accept(fd_, until));
    }
    ssize_t read(void *buf, std::size_t size, deadline until = forever) const noexcept {
        return gort_read(fd_, buf, size, until);
    }
    int write(std::string_view bytes, deadline until = forever,
              std::size_t *written = nullptr) const noexcept {
        return gort_write(fd_, bytes.data(), bytes.size(), written, until);
    }
    int close_write() const noexcept {
        return gort_close_write(fd_);
    }
    int set_exclusive() const noexcept {
        return gort_set_exclusive(fd_);
    }
    /* [parks] It may come while others are using the descriptor, and more than once. */
    int close() const noexcept {
        return gort_close(fd_);
    }

  private:
    gort_fd fd_ = -EBADF;
};

/* [parks] */
[[nodiscard]] inline fd listen(const std::string &network, const std::string &address) noexcept {
    return fd(gort_listen(network.c_str(), address.c_str()));
}

[[nodiscard]] inline fd dial(const std::string &network, const std::string &address,
                             deadline until = forever) noexcept {
    return fd(gort_dial(network.c_str(), address.c_str(), until));
}

/* Buffered input. A piece is valid until the next call. At the end there is none, and no error. */
class reader {
  public:
    explicit reader(const fd &source, std::size_t limit = 0)
        : reader(gort_reader_new(source.get(), limit)) {}
    explicit reader(fd &&, std::size_t = 0) = delete;
    explicit reader(gort_reader *taken_over) : reader_(detail::made(taken_over)) {}

    result<std::string_view> until(char delimiter, deadline by = forever) noexcept {
        const char *piece = nullptr;
        ssize_t size = gort_reader_until(get(), delimiter, &piece, by);
        return outcome(piece, size, size > 0);
    }
    result<std::string_view> take(std::size_t wanted, deadline by = forever) noexcept {
        const char *piece = nullptr;
        ssize_t size = gort_reader_take(get(), wanted, &piece, by);
        return outcome(piece, size, size > 0 || (size == 0 && wanted == 0));
    }
    gort_reader *get() const noexcept {
        return reader_.get();
    }

  private:
    static result<std::string_view> outcome(const char *piece, ssize_t size, bool found) noexcept {
        return found ? result<std::string_view>(std::in_place, piece, static_cast<size_t>(size))
                     : result<std::string_view>(std::nullopt, static_cast<int>(size));
    }

    std::unique_ptr<gort_reader, detail::freer<gort_reader_free>> reader_;
};

/* Buffered output, which any number of goroutines may share. The destructor [parks], as
 * gort_writer_free does: call `close` to learn whether everything was written. */
class writer {
  public:
    explicit writer(const fd &sink, std::size_t limit = 0)
        : writer(gort_writer_new(sink.get(), limit)) {}
    explicit writer(fd &&, std::size_t = 0) = delete;
    explicit writer(gort_writer *taken_over) : writer_(detail::made(taken_over)) {}

    /* After `close` these two give -EBADF. */
    int write(std::string_view bytes, deadline until = forever) const noexcept {
        return get() ? gort_writer_write(get(), bytes.data(), bytes.size(), until) : -EBADF;
    }
    int flush(deadline until = forever) const noexcept {
        return get() ? gort_writer_flush(get(), until) : -EBADF;
    }
    /* [parks] It ignores the context. */
    int close(deadline until = forever) noexcept {
        return gort_writer_close(writer_.release(), until);
    }
    gort_writer *get() const noexcept {
        return writer_.get();
    }

  private:
    std::unique_ptr<gort_writer, detail::freer<gort_writer_free>> writer_;
};

/* An accept loop. The destructor [parks], as gort_server_free does. */
class server : detail::pinned {
  public:
    /* [parks] Runs `handle(const fd &conn, const context &draining)` for each connection. They all
     * share the one `handle`, and an exception that leaves it calls std::terminate. `attr.arg_size`
     * is ignored. Throws std::system_error where gort_server_start fails. */
    template <typename F>
    server(fd listener, F handle, std::size_t limit = 0, gort_attr attr = gort_attr{})
        : handle_(std::make_shared<F>(std::move(handle))) {
        attr.arg_size = 0;
        int error =
            gort_server_start(&server_, listener.release(), limit, &attr, serve<F>, handle_.get());
        detail::check(error, "gort::server");
    }
    ~server() {
        gort_server_free(server_);
    }

    /* [parks] It ignores the context. A second call does nothing. */
    int stop(deadline until = forever) noexcept {
        int result = gort_server_stop(server_, until);
        if (result != -EDEADLK) {
            server_ = nullptr;
        }
        return result;
    }
    gort_server *get() const noexcept {
        return server_;
    }

  private:
    template <typename F> static void serve(gort_fd conn, gort_ctx *draining, void *handle) {
        (*static_cast<const F *>(handle))(static_cast<const fd &>(fd(conn)),
                                          context::share(draining));
    }

    std::shared_ptr<void> handle_;
    gort_server *server_ = nullptr;
};

} // namespace gort

#endif
