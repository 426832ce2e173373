-- Opens a header, takes the preferred action on its last diagnostic, and prints what it saw as JSON.
local function diagnostics()
  return vim.tbl_map(function(it)
    return (it.lnum + 1) .. " " .. it.code
  end, vim.diagnostic.get(0))
end

local function wait_for(count)
  local arrived = vim.wait(180000, function()
    return #diagnostics() == count
  end, 20)
  assert(arrived, "expected " .. count .. " diagnostics, and have " .. vim.inspect(diagnostics()))
  return diagnostics()
end

vim.cmd.edit(arg[1])
local before = wait_for(2)
local last = vim.diagnostic.get(0)[2]
vim.api.nvim_win_set_cursor(0, { last.lnum + 1, last.col })
vim.lsp.buf.code_action({
  apply = true,
  filter = function(action)
    return action.isPreferred
  end,
})
local after = wait_for(1)
local text = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), "\n")
io.write(vim.json.encode({ before = before, after = after, text = text }))
