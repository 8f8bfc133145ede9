import { readdirSync, readFileSync, readlinkSync } from "node:fs";

/** Empty once the process, or the file, has gone. */
function orEmpty(read) {
  try {
    return read();
  } catch {
    return "";
  }
}

const readProc = (pid, name) => orEmpty(() => readFileSync(`/proc/${pid}/${name}`, "latin1"));

const openFiles = (pid) =>
  [...orEmpty(() => readdirSync(`/proc/${pid}/fd`))].map((fd) => orEmpty(() => readlinkSync(`/proc/${pid}/fd/${fd}`)));

/**
 * The processes of the `local` boxes in these folders, on Linux. A command is known by the path in its arguments or
 * its HOME. A helper replaces its arguments with a title, and is known by the FIFOs that it holds open.
 */
export function boxProcesses(folders) {
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      const command = readProc(pid, "cmdline");
      const isHelper = command.startsWith("pawl-helper");
      const signs = isHelper ? openFiles(pid).join() : command;
      const env = readProc(pid, "environ");
      const belongs = folders.some((folder) => signs.includes(folder) || env.includes(`HOME=${folder}`));
      return belongs ? [{ pid: Number(pid), isHelper }] : [];
    });
}
