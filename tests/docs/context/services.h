#include <arpa/inet.h>
#include <fcntl.h>
