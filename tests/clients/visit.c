#include <hiredis/hiredis.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  if (argc != 4) return 1;
  const char* name = argv[2];
  const char* id = argv[3];
  redisContext* db = redisConnect("127.0.0.1", atoi(argv[1]));
  redisCommand(db, "RPUSH visits %s", name);
  redisCommand(db, "HSET ids %s %s", name, id);
  redisCommand(db, "ZADD ranks %s %s", id, name);
  redisCommand(db, "R.SETBIT seen %s 1", id);
  const redisReply* count = redisCommand(db, "R.BITCOUNT seen");
  printf("%lld\n", count->integer);
}
