require "redis"

port, name, id = ARGV
db = Redis.new(host: "127.0.0.1", port: port)
db.multi do |transaction|
  transaction.rpush("visits", name)
  transaction.hset("ids", name, id)
  transaction.zadd("ranks", id, name)
end
db.call("R.SETBIT", "seen", id, 1)
puts db.call("R.BITCOUNT", "seen")
