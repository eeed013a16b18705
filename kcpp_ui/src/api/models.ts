import { request } from "./http";

export async function fetchModelName(): Promise<string> {
  const response = await request("/v1/models");
  const models: { data: [{ id: string }] } = await response.json();
  return models.data[0].id.replace(/^koboldcpp\//, "");
}
