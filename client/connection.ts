import { Client, Connection, defaultGrpcRetryOptions, makeGrpcRetryInterceptor } from "@temporalio/client";
import { messageOf, UnavailableError } from "../domain/errors.ts";
import type { Env } from "../infra/paths.ts";
import { embeddedSettings, temporalSettings } from "../infra/temporal.ts";

type Interceptor = ReturnType<typeof makeGrpcRetryInterceptor>;
type Call = ReturnType<Parameters<Interceptor>[1]>;

const CANCELLED = 1;

/** Temporal retries from a timer. On a connection that has closed meanwhile that throws, and would end the program. */
const retryWhileOpen: Interceptor = (options, nextCall) => {
  let attempts = 0;
  return makeGrpcRetryInterceptor(defaultGrpcRetryOptions())(options, () => {
    try {
      attempts++;
      return nextCall(options);
    } catch (error) {
      if (attempts === 1) throw error;
      const start: Call["start"] = (metadata, listener) =>
        listener?.onReceiveStatus?.({ code: CANCELLED, details: messageOf(error), metadata });
      return { start, sendMessage() {}, halfClose() {} } as unknown as Call;
    }
  });
};

/** Temporal's client is slow to load, so this module is imported only when something must be sent. */
export async function connectTemporal(env: Env, embeddedAddress: string | undefined): Promise<Client> {
  const { connectionOptions, namespace } = embeddedAddress ? embeddedSettings(embeddedAddress) : temporalSettings(env);
  try {
    const connection = await Connection.connect({ ...connectionOptions, interceptors: [retryWhileOpen] });
    return new Client({ connection, namespace });
  } catch (error) {
    throw new UnavailableError(`Cannot reach Temporal at ${connectionOptions.address}: ${messageOf(error)}`);
  }
}
