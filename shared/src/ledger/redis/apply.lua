-- KEYS: records, counters, the set of scopes, then the indexes.
-- ARGV: scope, revision, three lengths; then that many (key, expected revision), (key, value) and
-- (counter, amount); then (index position, member, score) to the end.
-- Redis cannot undo a script, so every check comes before the first write.
local records, revision = KEYS[1], ARGV[2]
local puts = 6 + 2 * ARGV[3]
local counts = puts + 2 * ARGV[4]
local members = counts + 2 * ARGV[5]

local function revision_of(key)
  return string.sub(redis.call('HGET', records, key) or '', 1, #revision)
end

for at = 6, puts - 1, 2 do
  if revision_of(ARGV[at]) ~= ARGV[at + 1] then
    -- The batch may be what changed it, in a call whose reply was lost.
    return (counts > puts and revision_of(ARGV[puts]) == revision) and 1 or 0
  end
end

-- First, because a full server refuses a script only until it has written something.
redis.call('SADD', KEYS[3], ARGV[1])
for at = puts, counts - 1, 2 do
  redis.call('HSET', records, ARGV[at], revision .. ARGV[at + 1])
end
for at = counts, members - 1, 2 do
  redis.call('HINCRBY', KEYS[2], ARGV[at], ARGV[at + 1])
end
for at = members, #ARGV, 3 do
  local index = KEYS[4 + ARGV[at]]
  if ARGV[at + 2] == '' then
    redis.call('ZREM', index, ARGV[at + 1])
  else
    redis.call('ZADD', index, ARGV[at + 2], ARGV[at + 1])
  end
end
return 1
