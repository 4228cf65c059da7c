/* gort-macros.h: what the macros of gort.h expand to. Only gort.h includes it, and nothing here is
 * part of the interface. */
#ifndef GORT_MACROS_H
#define GORT_MACROS_H

/* ---- libc's thread-locals ---- */

/* clang, and C++17, evaluate the right side of any assignment first. */
#if !defined(__clang__) && !defined(__cplusplus)
#undef errno
#define errno (*__extension__(_Atomic int *) gort_errno_location())
#endif

/* glibc's macros for isalpha and the like let the compiler keep the address of a thread-local too,
 * and that thread may end. So the functions are called instead, whichever header comes first. */
#if defined(__GLIBC__) && !defined(__NO_CTYPE)
#define __NO_CTYPE 1
#undef isalnum
#undef isalpha
#undef isblank
#undef iscntrl
#undef isdigit
#undef isgraph
#undef islower
#undef isprint
#undef ispunct
#undef isspace
#undef isupper
#undef isxdigit
#undef _tolower
#undef _toupper
#ifdef tolower /* it has an inline body as well */
#undef tolower
#undef toupper
#define tolower(c) (int (*volatile)(int)){tolower}(c)
#define toupper(c) (int (*volatile)(int)){toupper}(c)
#endif
#endif

/* ---- Deferred calls ---- */

#define GORT__PASTE(a, b) a##b
#define GORT__JOIN(a, b) GORT__PASTE(a, b)
/* clang-format off */
#if defined(__clang__) && __clang_major__ >= 22 /* whose -Wpedantic objects to __COUNTER__ */
#define GORT__QUIET _Pragma("clang diagnostic push") \
                    _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"")
#define GORT__END_QUIET _Pragma("clang diagnostic pop")
#else
#define GORT__QUIET
#define GORT__END_QUIET
#endif
#define GORT__DEFER(...) \
    GORT__QUIET GORT__DEFER_AS(GORT__JOIN(gort__deferred_, __COUNTER__), __VA_ARGS__) GORT__END_QUIET
/* clang-format on */
#define GORT__DEFER_AS(name, ...)                                              \
    __attribute__((__cleanup__(gort_defer_end), __unused__)) gort_defer name = \
        gort_defer_begin(&(name), __VA_ARGS__)
#define GORT__SCOPE(...) GORT_DEFER(gort_scope_end, gort_scope_begin(__VA_ARGS__))

/* Each table says which function GORT_DEFER_<its name> calls for which type. */
/* clang-format off */
#define GORT__CLOSE(row)   row(GORT__CLOSE, gort_fd, gort_close)
#define GORT__UNLOCK(row)  row(GORT__UNLOCK, gort_mutex *, gort_mutex_unlock) \
                           row(GORT__UNLOCK, gort_rwmutex *, gort_rwmutex_unlock)
#define GORT__RUNLOCK(row) row(GORT__RUNLOCK, gort_rwmutex *, gort_rwmutex_runlock)
#define GORT__DONE(row)    row(GORT__DONE, gort_waitgroup *, gort_waitgroup_done)
#define GORT__GROUP(row)   row(GORT__GROUP, gort_group *, gort_group_join)
#define GORT__RELEASE(row) row(GORT__RELEASE, gort_chan *, gort_chan_release) \
                           row(GORT__RELEASE, gort_ctx *, gort_ctx_release)
#define GORT__FREE(row)    row(GORT__FREE, gort_hook *, gort_hook_free) \
                           row(GORT__FREE, gort_output *, gort_output_free) \
                           row(GORT__FREE, gort_process *, gort_process_free) \
                           row(GORT__FREE, gort_reader *, gort_reader_free) \
                           row(GORT__FREE, gort_sema *, gort_sema_free) \
                           row(GORT__FREE, gort_server *, gort_server_free) \
                           row(GORT__FREE, gort_timer *, gort_timer_free) \
                           row(GORT__FREE, gort_writer *, gort_writer_free) \
                           GORT__FREE_TLS(row)
#define GORT__FREE_TLS(row) /* gort-tls.h fills this in */
/* clang-format on */

/* Calling gort_mutex_unlock and the like through a gort_fn would be undefined, so GORT__ADAPT makes
 * an adapter of each row. GORT__PICK is the one for the type of `x`, which it does not evaluate. */
#define GORT__HELPER __attribute__((__unused__)) static inline
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#ifdef __cplusplus
#define GORT__CAST(type, value) reinterpret_cast<type>(value)
#define GORT__ADAPT(table, type, function)               \
    extern "C++" {                                       \
    GORT__HELPER void gort__call_##function(void *arg) { \
        (void)function(GORT__CAST(type, arg));           \
    }                                                    \
    GORT__HELPER gort_fn table##_ADAPTER(type) {         \
        return gort__call_##function;                    \
    }                                                    \
    }
#define GORT__PICK(table, x) table##_ADAPTER(true ? nullptr : (x))
#define GORT__PICK_CLOSE(fd) GORT__CLOSE_ADAPTER(true ? 0 : (fd))
extern "C++" {
template <typename T> gort_fn GORT__CLOSE_ADAPTER(T) = delete; /* an int is no gort_fd */
}
#else
#define GORT__CAST(type, value) ((type)(value))
#define GORT__ADAPT(table, type, function)               \
    GORT__HELPER void gort__call_##function(void *arg) { \
        (void)function(GORT__CAST(type, arg));           \
    }
#define GORT__CHOICE(table, type, function) , type : gort__call_##function
#define GORT__PICK(table, x) _Generic((x)table(GORT__CHOICE))
#define GORT__PICK_CLOSE(fd) GORT__PICK(GORT__CLOSE, fd)
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

GORT__CLOSE(GORT__ADAPT)
GORT__UNLOCK(GORT__ADAPT)
GORT__RUNLOCK(GORT__ADAPT)
GORT__DONE(GORT__ADAPT)
GORT__GROUP(GORT__ADAPT)
GORT__RELEASE(GORT__ADAPT)
GORT__FREE(GORT__ADAPT)

GORT__HELPER void *gort__fd_to_pointer(gort_fd fd) {
    return GORT__CAST(void *, fd);
}

/* ---- The size of an element ----
 *
 * GORT__FITS is `ch`, after gort_chan_fits has been told what the compiler knows about `elem`,
 * which is not evaluated. For a void pointer only the end of the whole object counts, so that a
 * cast can say that an element covers several members of a struct. */

#define GORT__FITS(ch, elem) gort_chan_fits((ch), GORT__SIZES(elem))
#define GORT__SIZES(elem) GORT__ROOM(elem), GORT__UNIT(elem)
#define GORT__OBJECT_SIZE(elem) __builtin_object_size(elem, GORT__IS_TYPED(elem))

#ifdef __cplusplus
extern "C++" {
template <size_t size, int typed> struct gort__pointee {
    enum : size_t { unit = size, is_typed = typed };
};
template <typename T> gort__pointee<sizeof(T), 1> gort__pointee_of(T *);
gort__pointee<1, 0> gort__pointee_of(const void *);
struct gort__room {
    size_t bytes;
};
}
/* Without the struct, g++ warns as if `elem` were evaluated. */
#define GORT__ROOM(elem) (gort__room{GORT__OBJECT_SIZE(elem)}.bytes)
#define GORT__IS_TYPED(elem) decltype(gort__pointee_of(elem))::is_typed
#define GORT__UNIT(elem) decltype(gort__pointee_of(elem))::unit
#else
/* A null pointer of the type that `elem` has as an argument, even if it is an array or 0. */
#define GORT__LIKE(elem) ((__typeof__(1 ? (elem) : (void *)0))0)
/* clang-format off */
#define GORT__IF_VOID(elem, then, otherwise) \
    _Generic(GORT__LIKE(elem), void *: (then), const void *: (then), default: (otherwise))
/* clang-format on */
#define GORT__ROOM(elem) GORT__OBJECT_SIZE(elem)
#define GORT__IS_TYPED(elem) GORT__IF_VOID(elem, 0, 1)
#define GORT__UNIT(elem) (sizeof *GORT__IF_VOID(elem, "", GORT__LIKE(elem)))
#endif

/* A case on NULL is still a constant, for a static variable. */
#define GORT__CASE(op, ch, elem) \
    GORT__CASE_##op(__builtin_constant_p(ch) ? (ch) : GORT__FITS(ch, elem), elem)
#define GORT__SIZED_CASE(op, ch, ptr) \
    GORT__CASE_##op(gort_chan_sized((ch), sizeof *(ptr)), GORT__BYTES(ptr))
#define GORT__CASE_RECV(ch, elem) \
    { ch, elem, GORT_OP_RECV, 0 }
#define GORT__CASE_SEND(ch, elem) \
    { ch, (void *)GORT__BYTES(elem), GORT_OP_SEND, 0 }

/* ---- Elements that own something ----
 *
 * In C++, copying the bytes of an object that owns something makes two owners. So the calls that do
 * it are overloaded, under other names so that their addresses can still be taken. */

#ifdef __cplusplus
extern "C++" {
template <bool> struct gort__only_if {};
template <> struct gort__only_if<true> { typedef int type; };
template <typename T, size_t> /* a type with no size never gets this far */
struct gort__owner
    : gort__only_if<!__is_trivially_copyable(T) && !__is_trivially_constructible(T, const T &)> {};
#define GORT__WARNING \
    "the type is not trivially copyable, and gort would copy its bytes: see gort.hpp"
/* Once this header is installed, gcc hides a deprecation in its macros, but not this. */
#if !defined(__clang__)
__attribute__((__warning__(GORT__WARNING), __noipa__))
#endif
inline void
gort__copies_an_owner() {
}
#define GORT__INLINE __attribute__((__always_inline__)) inline
#define GORT__FOR_OWNER                                                 \
    template <typename T, typename gort__owner<T, sizeof(T)>::type = 0> \
    __attribute__((__deprecated__(GORT__WARNING))) GORT__INLINE
#define GORT__GUARD_2(name, A, B)                                                             \
    GORT__INLINE int gort__as_##name(A a, B b, size_t room = SIZE_MAX, size_t unit = 1) {     \
        return gort_##name##_fitting(a, b, room, unit);                                       \
    }                                                                                         \
    GORT__FOR_OWNER int gort__as_##name(A a, T *b, size_t room = SIZE_MAX, size_t unit = 1) { \
        return gort__copies_an_owner(), gort_##name##_fitting(a, b, room, unit);              \
    }
#define GORT__GUARD_3(name, A, B, C)                          \
    GORT__INLINE int gort__as_##name(A a, B b, C c) {         \
        return gort_##name(a, b, c);                          \
    }                                                         \
    GORT__FOR_OWNER int gort__as_##name(A a, T *b, C c) {     \
        return gort__copies_an_owner(), gort_##name(a, b, c); \
    }
GORT__GUARD_2(chan_send, gort_chan *, const void *)
GORT__GUARD_2(chan_recv, gort_chan *, void *)
GORT__GUARD_3(chan_send_until, gort_chan *, const void *, gort_time)
GORT__GUARD_3(chan_recv_until, gort_chan *, void *, gort_time)
GORT__GUARD_3(chan_send_sized, gort_chan *, const void *, size_t)
GORT__GUARD_3(chan_recv_sized, gort_chan *, void *, size_t)
GORT__GUARD_3(go_copy, gort_fn, const void *, size_t)
template <typename T> constexpr T gort__as_bytes(T elem) {
    return elem;
}
GORT__FOR_OWNER T *gort__as_bytes(T *elem) {
    return gort__copies_an_owner(), elem;
}
#undef GORT__GUARD_2
#undef GORT__GUARD_3
#undef GORT__INLINE
#undef GORT__FOR_OWNER
#undef GORT__WARNING
}
#define GORT__BYTES(elem) gort__as_bytes(elem)
#else
#define GORT__BYTES(elem) (elem)
#endif

/* ---- The calls that are macros too ---- */

#if defined(__cplusplus)
/* The preprocessor splits an argument at a comma between <> or {}, and such a call gets no check of
 * its size. GORT__BY_COUNT is `two` or `three` if there are so many pieces, or else GORT__AS_IS. */
#define GORT__BY_COUNT(two, three, ...) \
    GORT__PIECE_25(__VA_ARGS__, GORT__AS_IS_7, GORT__AS_IS_7, GORT__AS_IS_7, three, two, , )
#define GORT__PIECE_25(...) GORT__SKIP_24(__VA_ARGS__)
#define GORT__SKIP_24(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, \
                      ...)                                                                       \
    y
#define GORT__AS_IS_7 \
    GORT__AS_IS, GORT__AS_IS, GORT__AS_IS, GORT__AS_IS, GORT__AS_IS, GORT__AS_IS, GORT__AS_IS
#define GORT__AS_IS(...) __VA_ARGS__
#define GORT__CHECK_2(ch, elem) ch, elem, GORT__SIZES(elem)
#define GORT__CHECK_3(ch, elem, deadline) GORT__FITS(ch, elem), elem, deadline
#define GORT__CHECKED(...) GORT__BY_COUNT(GORT__CHECK_2, GORT__AS_IS, __VA_ARGS__)(__VA_ARGS__)
#define GORT__CHECKED_UNTIL(...) \
    GORT__BY_COUNT(GORT__AS_IS, GORT__CHECK_3, __VA_ARGS__)(__VA_ARGS__)

#define gort_chan_send(...) gort__as_chan_send(GORT__CHECKED(__VA_ARGS__))
#define gort_chan_recv(...) gort__as_chan_recv(GORT__CHECKED(__VA_ARGS__))
#define gort_chan_send_until(...) gort__as_chan_send_until(GORT__CHECKED_UNTIL(__VA_ARGS__))
#define gort_chan_recv_until(...) gort__as_chan_recv_until(GORT__CHECKED_UNTIL(__VA_ARGS__))
#define gort_chan_send_sized(...) gort__as_chan_send_sized(__VA_ARGS__)
#define gort_chan_recv_sized(...) gort__as_chan_recv_sized(__VA_ARGS__)
#define gort_go_copy(...) gort__as_go_copy(__VA_ARGS__)
#define GORT__UNTIL(call, ch, ptr, ...) \
    call(gort_chan_sized((ch), sizeof *(ptr)), (ptr), __VA_ARGS__)
#define GORT__SEND_UNTIL(...) GORT__UNTIL(gort__as_chan_send_until, __VA_ARGS__)
#define GORT__RECV_UNTIL(...) GORT__UNTIL(gort__as_chan_recv_until, __VA_ARGS__)
#else
/* The first of two arguments. Unlike the preprocessor, it is not misled by a comma between {}. */
#define GORT__FIRST(...) __builtin_choose_expr(1, __VA_ARGS__)
#define GORT__UNTIL(call, ch, ...) \
    (call)(gort_chan_sized((ch), sizeof *GORT__FIRST(__VA_ARGS__)), __VA_ARGS__)
#define GORT__SEND_UNTIL(...) GORT__UNTIL(gort_chan_send_until, __VA_ARGS__)
#define GORT__RECV_UNTIL(...) GORT__UNTIL(gort_chan_recv_until, __VA_ARGS__)

#ifndef GORT__LIBRARY /* gort itself, which defines these functions */
#define gort_chan_send(ch, ...) gort_chan_send_fitting(ch, __VA_ARGS__, GORT__SIZES((__VA_ARGS__)))
#define gort_chan_recv(ch, ...) gort_chan_recv_fitting(ch, __VA_ARGS__, GORT__SIZES((__VA_ARGS__)))
#define gort_chan_send_until(ch, ...) \
    gort_chan_send_until(GORT__FITS(ch, GORT__FIRST(__VA_ARGS__)), __VA_ARGS__)
#define gort_chan_recv_until(ch, ...) \
    gort_chan_recv_until(GORT__FITS(ch, GORT__FIRST(__VA_ARGS__)), __VA_ARGS__)
#endif
#endif

#endif
