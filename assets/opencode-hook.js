// An OpenCode plugin that runs Ralph's hook before each shell command.
import { spawn } from "node:child_process";

export const RalphHook = async () => ({
  "tool.execute.before": ({ tool }, { args }) =>
    new Promise((allow, refuse) => {
      const hook = spawn("/bin/sh", ["-c", process.env.RALPH_HOOK ?? "exit 2"], {
        stdio: ["pipe", "ignore", "pipe"],
      });
      let reason = "";
      hook.stderr.on("data", (text) => (reason += text));
      hook.on("error", refuse);
      hook.stdin.on("error", refuse);
      hook.on("close", (code) => (code === 0 ? allow() : refuse(new Error(reason))));
      hook.stdin.end(JSON.stringify({ tool_name: tool, tool_input: args }));
    }),
});
