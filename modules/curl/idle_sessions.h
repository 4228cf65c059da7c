/* idle_sessions.h: where an easy handle's session is kept between its transfers. */
#ifndef GORT_CURL_IDLE_SESSIONS_H
#define GORT_CURL_IDLE_SESSIONS_H

#include "session.h"

/* [parks] Returns the handle's session, or a new one, or NULL if memory is short. */
struct session *gort__idle_session_take(CURL *easy);
/* After a transfer. */
void gort__idle_session_put(CURL *easy, struct session *session);

#endif
