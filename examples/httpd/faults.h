/* faults.h: what faulty-httpd adds to httpd, for the manual's walk through the profiles. */
#ifndef FAULTS_H
#define FAULTS_H

#include "http.h"

/* Starts gort-inspect at $INSPECT, or else on port 6060. Returns false, having said why. */
bool faults_start(void);
/* Does the work of one of the four faulty paths. Returns false for any other. */
bool faults_serve(struct text path);

#endif
