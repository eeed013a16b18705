import { request } from "./http";

export async function fetchModelName(): Promise<string> {
  const response = await request("/v1/models");
  const models: { data: [{ id: string }] } = await response.json();
  const { id } = models.data[0];
  return id === "inactive" ? "No model is loaded" : id.replace(/^koboldcpp\//, "");
}
