// The parts of the app that are fetched when they are first needed.
import { lazy } from "../controls/lazy";

export const ChatView = lazy(async () => (await import("../chat/ChatView")).ChatView);
export const SettingsPanel = lazy(async () => (await import("../settings/SettingsPanel")).SettingsPanel);
export const StoryEditor = lazy(async () => (await import("../story/StoryEditor")).StoryEditor);
export const Library = lazy(async () => (await import("../library/Library")).Library);
export const ContextPanel = lazy(async () => (await import("../library/ContextPanel")).ContextPanel);
export const TokenView = lazy(async () => (await import("../tokens/TokenView")).TokenView);

export { ContextLine } from "../library/ContextLine";
export { ContextMeter } from "../library/ContextMeter";
export { BanSelection } from "../tokens/BanSelection";
