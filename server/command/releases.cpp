#include "server/command/releases.h"

#include <map>
#include <ranges>

namespace roarkv {
namespace {

constexpr std::pair<std::string_view, std::string_view> kNewInRelease[] = {
    {"1.0.0",
     "auth bgrewriteaof bgsave dbsize decr decrby del echo exists expire flushall flushdb get "
     "getset incr incrby info keys lastsave lindex llen lpop lpush lrange lrem lset ltrim mget "
     "monitor move ping quit randomkey rename renamenx rpop rpush sadd save scard sdiff "
     "sdiffstore select set setnx shutdown sinter sinterstore sismember slaveof smembers smove "
     "sort spop srandmember srem substr sunion sunionstore sync ttl type"},
    {"1.0.1", "mset msetnx"},
    {"1.0.5", "zrangebyscore"},
    {"1.2.0",
     "exec expireat multi rpoplpush zadd zcard zincrby zrange zrem zremrangebyscore zrevrange "
     "zscore"},
    {"2.0.0",
     "append blpop brpop config config|get config|resetstat config|set discard hdel hexists "
     "hget hgetall hincrby hkeys hlen hmget hmset hset hsetnx hvals psubscribe publish "
     "punsubscribe setex subscribe unsubscribe zcount zinterstore zrank zremrangebyrank "
     "zrevrank zunionstore"},
    {"2.2.0",
     "brpoplpush getbit linsert lpushx persist rpushx setbit setrange strlen unwatch watch "
     "zrevrangebyscore"},
    {"2.2.3", "object object|encoding object|idletime object|refcount"},
    {"2.2.12", "slowlog slowlog|get slowlog|len slowlog|reset"},
    {"2.4.0", "client client|kill client|list getrange"},
    {"2.6.0",
     "bitcount bitop dump eval evalsha hincrbyfloat incrbyfloat migrate pexpire pexpireat "
     "psetex pttl restore script script|exists script|flush script|kill script|load time"},
    {"2.6.9", "client|getname client|setname"},
    {"2.8.0",
     "config|rewrite hscan psync pubsub pubsub|channels pubsub|numpat pubsub|numsub scan sscan "
     "zscan"},
    {"2.8.7", "bitpos"},
    {"2.8.9", "pfadd pfcount pfmerge zlexcount zrangebylex zremrangebylex zrevrangebylex"},
    {"2.8.12", "role"},
    {"2.8.13",
     "command command|count command|getkeys command|info latency latency|doctor latency|graph "
     "latency|help latency|history latency|latest latency|reset"},
    {"3.0.0",
     "asking client|pause cluster cluster|count-failure-reports cluster|countkeysinslot "
     "cluster|failover cluster|getkeysinslot cluster|info cluster|keyslot cluster|myid "
     "cluster|nodes cluster|slaves cluster|slots readonly readwrite replconf restore-asking "
     "wait"},
    {"3.2.0",
     "bitfield client|reply geoadd geodist geohash geopos georadius georadiusbymember hstrlen "
     "script|debug"},
    {"3.2.1", "touch"},
    {"3.2.10", "georadius_ro georadiusbymember_ro"},
    {"4.0.0",
     "memory memory|doctor memory|help memory|malloc-stats memory|purge memory|stats "
     "memory|usage module module|list object|freq swapdb unlink"},
    {"5.0.0",
     "bzpopmax bzpopmin client|help client|id client|unblock cluster|help cluster|replicas "
     "command|help config|help lolwut module|help replicaof script|help xack xadd xclaim xdel "
     "xgroup xgroup|create xgroup|delconsumer xgroup|destroy xgroup|help xgroup|setid xinfo "
     "xinfo|consumers xinfo|groups xinfo|help xinfo|stream xlen xpending xrange xread "
     "xreadgroup xrevrange xsetid xtrim zpopmax zpopmin"},
    {"6.0.0",
     "acl acl|cat acl|deluser acl|genpass acl|getuser acl|help acl|list acl|load acl|log "
     "acl|save acl|setuser acl|users acl|whoami bitfield_ro client|caching client|getredir "
     "client|tracking hello"},
    {"6.0.6", "lpos"},
    {"6.2.0",
     "blmove client|info client|trackinginfo client|unpause copy failover geosearch "
     "geosearchstore getdel getex hrandfield lmove object|help pubsub|help reset slowlog|help "
     "smismember xautoclaim xgroup|createconsumer zdiff zdiffstore zinter zmscore zrandmember "
     "zrangestore zunion"},
    {"7.0.0",
     "acl|dryrun blmpop bzmpop client|no-evict cluster|links cluster|shards command|docs "
     "command|getkeysandflags command|list eval_ro evalsha_ro expiretime fcall fcall_ro "
     "function function|delete function|dump function|flush function|help function|kill "
     "function|list function|load function|restore function|stats latency|histogram lcs lmpop "
     "pexpiretime pubsub|shardchannels pubsub|shardnumsub sintercard sort_ro spublish "
     "ssubscribe sunsubscribe zintercard zmpop"},
    {"7.2.0", "client|no-touch client|setinfo cluster|myshardid waitaof"},
    {"7.4.0", "hexpire hexpireat hexpiretime hpersist hpexpire hpexpireat hpexpiretime hpttl httl"},
    {"8.0.0", "client|capa hgetdel hgetex hsetex script|show"},
    {"8.1.0", "commandlog commandlog|get commandlog|help commandlog|len commandlog|reset"},
    {"8.2.0", "cluster|slot-stats xackdel xdelex"},
    {"8.4.0", "delex digest msetex"},
    {"8.6.0", "hotkeys hotkeys|get hotkeys|reset hotkeys|start hotkeys|stop xcfgset"},
    {"8.6.1", "hotkeys|help"},
    {"8.6.2", "xidmprecord"},
    {"8.8.0", "increx xnack"},
    {"8.12.0", "bitrangeintarray"},
    {"9.0.0", "cluster|flushslot delifeq"},
    {"9.1.0", "clusterscan"},
};

}  // namespace

std::string_view first_release(std::string_view name) {
  static const auto kByName = [] {
    std::map<std::string_view, std::string_view> by_name;
    for (const auto& [release, names] : kNewInRelease) {
      for (const auto word : std::views::split(names, ' '))
        by_name[{word.begin(), word.end()}] = release;
    }
    return by_name;
  }();
  const auto found = kByName.find(name);
  return found != kByName.end() ? found->second : "";
}

}  // namespace roarkv
