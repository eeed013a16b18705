// The parts of the app that are fetched when they are first needed.
import { lazy } from "../controls/lazy";
import type { Story } from "../state/story";
import type { TreeNode } from "../state/tree";

export const SettingsPanel = lazy(async () => (await import("../settings/SettingsPanel")).SettingsPanel);

export const StoryEditor = (_: { story: Story }) => null;
export const Library = () => null;
export const ContextPanel = (_: { story: Story }) => null;
export const ContextMeter = (_: { story: Story }) => null;
export const ContextLine = (_: { story: Story; node: string }) => null;
export const BanSelection = (_: { story: Story }) => null;
export const TokenView = (_: { story: Story; node: TreeNode }) => null;
