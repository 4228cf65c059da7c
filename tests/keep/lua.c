/* Lua has no state for the thread, so a goroutine beneath it is as cheap as any. */
#include "keeps.h"

#include <lauxlib.h>

static int wait_from_lua(lua_State *lua) {
    join_crowd(lua_touserdata(lua, 1));
    lua_pushinteger(lua, 41);
    return 1;
}

static void run_script(void *crowd) {
    lua_State *lua = luaL_newstate();
    CHECK_EQ(luaL_loadstring(lua, "local wait, crowd = ... return wait(crowd) + 1"), 0);
    lua_pushcfunction(lua, wait_from_lua);
    lua_pushlightuserdata(lua, crowd);
    CHECK_EQ(lua_pcall(lua, 2, 1, 0), 0);
    CHECK_EQ(lua_tointeger(lua, -1), 42);
    lua_close(lua);
}

TEST(a_crowd_beneath_lua_takes_no_threads, "heavy") {
    check_crowd_keeps_none(100000, run_script);
}
