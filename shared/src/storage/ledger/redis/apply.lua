-- KEYS: records, counters, the set of scopes, then the indexes.
-- ARGV: scope, three lengths; then that many (key, expected revision), (key, stored value) and
-- (counter, amount); then for each index two lengths, and that many members and (score, member).
-- Returns 1 if it wrote, 2 if an earlier call did, and 0 if an expectation failed.
-- Redis cannot undo a script, so every check comes before the first write.
local records = KEYS[1]
local puts = 5 + 2 * ARGV[2]
local counts = puts + 2 * ARGV[3]
local members = counts + 2 * ARGV[4]

local function revision_in(stored)
  return string.sub(stored or '', 1, 16)
end

local function has(key, revision)
  return revision_in(redis.call('HGET', records, key)) == revision
end

-- In parts, because unpack has a limit.
local function write(command, key, from, to)
  for at = from, to - 1, 1000 do
    redis.call(command, key, unpack(ARGV, at, math.min(at + 1000, to) - 1))
  end
  return to
end

for at = 5, puts - 1, 2 do
  if not has(ARGV[at], ARGV[at + 1]) then
    return (counts > puts and has(ARGV[puts], revision_in(ARGV[puts + 1]))) and 2 or 0
  end
end

-- First, because a full server refuses a script only until it has written something.
redis.call('SADD', KEYS[3], ARGV[1])
write('HSET', records, puts, counts)
for at = counts, members - 1, 2 do
  redis.call('HINCRBY', KEYS[2], ARGV[at], ARGV[at + 1])
end
for index = 4, #KEYS do
  local added = write('ZREM', KEYS[index], members + 2, members + 2 + ARGV[members])
  members = write('ZADD', KEYS[index], added, added + 2 * ARGV[members + 1])
end
return 1
