import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { basename } from "node:path";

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

/** By folder: the name of every box that has been seen in it, since a helper may outlive its box. */
const seen = new Map();

function namesEverIn(folder) {
  const names = new Set([basename(folder), ...(seen.get(folder) ?? []), ...orEmpty(() => readdirSync(folder))]);
  seen.set(folder, names);
  return [...names];
}

/**
 * The processes of the `local` boxes in or under these folders, on Linux. A command is known by the path in its
 * arguments or its HOME. A helper replaces its arguments with a title, and is known by its marker or its open FIFOs.
 */
export function boxProcesses(folders) {
  const marks = [
    ...folders.map((folder) => `HOME=${folder}`),
    ...folders.flatMap(namesEverIn).map((name) => `PAWL_PROCESS=${name}.helper.`),
  ];
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      const [command, env] = [readProc(pid, "cmdline"), readProc(pid, "environ")];
      const isHelper = command.startsWith("pawl-helper");
      const paths = isHelper ? openFiles(pid).join() : command;
      const belongs = folders.some((folder) => paths.includes(folder)) || marks.some((mark) => env.includes(mark));
      return belongs ? [{ pid: Number(pid), isHelper }] : [];
    });
}
