/* How a name in a .proto file is spelled in C, before any renaming. */
#ifndef HYDRA_CODEGEN_SPELLING_H
#define HYDRA_CODEGEN_SPELLING_H

typedef char *spelling(const char *name);

/* protoc-gen-c's spellings of "HTTPReq_v2Thing": */
char *spell_camel(const char *name);  /* HTTPReqV2Thing, for types */
char *spell_lower(const char *name);  /* httpreq_v2_thing, for functions */
char *spell_upper(const char *name);  /* HTTPREQ_V2_THING, for constants */
char *spell_member(const char *name); /* httpreq_v2thing, for fields */

/* The stubs' spelling: http_req_v2_thing. */
char *spell_snake(const char *name);

/* Spells each part of a dotted name, and follows it with `separator`. */
char *spell_prefix(const char *package, spelling *spell, const char *separator);

/* "a/b-c.proto" without ".proto": what the names of its generated files begin with. */
char *file_stem(const char *path);

/* "a_b_c_proto" for "a/b-c.proto". */
char *spell_file(const char *path);

#endif
