-- Turns a state whose libraries are open and guarded into the sandbox, and returns the globals
-- that scripts see. They reach the real ones through it, and can change neither.
local read_only_view = ...
local globals, error, pcall, select, type = _G, error, pcall, select, type

for _, name in ipairs { "dofile", "getfenv", "loadfile", "newproxy", "print", "setfenv" } do
  globals[name] = nil
end
os = { clock = os.clock }

-- The guarded loadstring refuses bytecode, which Lua's own load would run.
function globals.load(read, name)
  if type(read) ~= "function" then
    error("bad argument #1 to 'load' (function expected, got " .. type(read) .. ")", 2)
  end
  local pieces = {}
  repeat
    local ok, piece = pcall(read)
    if not ok then return nil, piece end
    if piece ~= nil and type(piece) ~= "string" and type(piece) ~= "number" then
      return nil, "reader function must return a string"
    end
    pieces[#pieces + 1] = piece
  until piece == nil or piece == ""
  return loadstring(table.concat(pieces), name or "=(load)")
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

for name, value in pairs(globals) do
  if type(value) == "table" and name ~= "_G" then globals[name] = read_only_view(value) end
end
globals.server = redis -- Valkey's name for it.
getmetatable("").__metatable = read_only_view { __index = string }

local function refuse_global(_, name)
  error("Script attempted to access nonexistent global variable '" .. tostring(name) .. "'", 2)
end
globals._G = read_only_view(globals, read_only_view { __index = refuse_global })
setmetatable(globals, { __index = refuse_global })
return globals._G
