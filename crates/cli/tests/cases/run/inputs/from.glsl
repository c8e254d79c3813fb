#ifndef FROM
#define FROM 1
#endif
