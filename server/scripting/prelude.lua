-- Turns a state with the standard libraries open into the sandbox, and returns the globals that
-- scripts see. They reach the real ones through it, and can change neither.
local globals, error, getmetatable, pcall, rawset, select, setmetatable, type =
  _G, error, getmetatable, pcall, rawset, select, setmetatable, type
local byte, gsub, loadstring, unpack = string.byte, string.gsub, loadstring, unpack

for _, name in ipairs { "dofile", "getfenv", "load", "loadfile", "newproxy", "print", "setfenv" } do
  globals[name] = nil
end
string.dump = nil

-- Bytecode is not verified, and so can corrupt memory.
function globals.loadstring(source, name)
  if byte(source) == 27 then return nil, "bytecode cannot be loaded" end
  return loadstring(source, name)
end

-- As in Redis, a caught error of redis.call is its text.
local function with_text(...)
  local ok, problem = ...
  if ok or type(problem) ~= "table" or type(problem.err) ~= "string" then return ... end
  return false, problem.err
end
function globals.pcall(...) return with_text(pcall(...)) end

-- A handler that ran before the stack unwound would be out of reach of SCRIPT KILL.
function globals.xpcall(work, handler)
  return (function(ok, ...)
    if ok then return true, ... end
    return false, (select(2, pcall(handler, ...)))
  end)(pcall(work))
end

-- The rest keeps C functions from arguments that would overflow a stack or an integer.

function globals.unpack(list, from, to)
  if from and (from + 0 < -2^30 or from + 0 > 2^30) or to and (to + 0 < -2^30 or to + 0 > 2^30) then
    error("too many results to unpack", 2)
  end
  return unpack(list, from, to)
end

for _, name in ipairs { "find", "gfind", "gmatch", "gsub", "match" } do
  local search = string[name]
  string[name] = function(text, pattern, start, plain)
    if type(pattern) == "string" and #pattern > 2000 and not (plain and name == "find")
        and select(2, gsub(pattern, "[?*+()-]", "")) > 2000 then
      error("pattern too complex", 2)
    end
    return search(text, pattern, start, plain)
  end
end

local max, tobit, tohex = math.max, bit.tobit, bit.tohex
function bit.tohex(number, digits)
  return tohex(number, digits and max(tobit(digits), -8) or 8)
end

-- cjson's buffer is outside the cap on memory, and a small table can hold one value many times.
local encode, weigh = cjson.encode, ...
cjson.encode_keep_buffer(false)
function cjson.encode(value)
  weigh(value)
  return encode(value)
end
for name in pairs(cjson) do
  if name == "new" or name:find("_depth$") then cjson[name] = nil end
end

local function refuse() error("Attempt to modify a readonly table", 2) end
local function read_only(contents)
  return setmetatable({}, { __index = contents, __newindex = refuse, __metatable = false })
end

function globals.rawset(target, key, value)
  if getmetatable(target) == false then refuse() end
  return rawset(target, key, value)
end

getmetatable("").__metatable = false
for name, value in pairs(globals) do
  if type(value) == "table" then globals[name] = read_only(value) end
end
setmetatable(globals, {
  __index = function(_, name)
    error("Script attempted to access nonexistent global variable '" .. tostring(name) .. "'", 2)
  end,
})
return globals._G
