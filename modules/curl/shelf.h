/* shelf.h: where an easy handle's session is kept between its transfers. */
#ifndef GORT_CURL_SHELF_H
#define GORT_CURL_SHELF_H

#include "session.h"

/* [parks] Returns the handle's session, or a new one, or NULL if memory is short. */
struct session *gort__shelf_take(CURL *easy);
/* After a transfer. */
void gort__shelf_put(CURL *easy, struct session *session);

#endif
