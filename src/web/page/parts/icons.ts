/** One by one, because the package's index makes the build read two thousand files. */
export { CheckCircleIcon } from "@patternfly/react-icons/dist/esm/icons/check-circle-icon";
export { ExclamationCircleIcon } from "@patternfly/react-icons/dist/esm/icons/exclamation-circle-icon";
export { ExclamationTriangleIcon } from "@patternfly/react-icons/dist/esm/icons/exclamation-triangle-icon";
export { InfoCircleIcon } from "@patternfly/react-icons/dist/esm/icons/info-circle-icon";
export { MinusCircleIcon } from "@patternfly/react-icons/dist/esm/icons/minus-circle-icon";
export { LockIcon } from "@patternfly/react-icons/dist/esm/icons/lock-icon";
export { MoonIcon } from "@patternfly/react-icons/dist/esm/icons/moon-icon";
export { SunIcon } from "@patternfly/react-icons/dist/esm/icons/sun-icon";
export { SearchIcon } from "@patternfly/react-icons/dist/esm/icons/search-icon";
export { ServerIcon } from "@patternfly/react-icons/dist/esm/icons/server-icon";
export { DisconnectedIcon } from "@patternfly/react-icons/dist/esm/icons/disconnected-icon";
export { DownloadIcon } from "@patternfly/react-icons/dist/esm/icons/download-icon";
export { UserIcon } from "@patternfly/react-icons/dist/esm/icons/user-icon";
export { KeyIcon } from "@patternfly/react-icons/dist/esm/icons/key-icon";
export { UploadIcon } from "@patternfly/react-icons/dist/esm/icons/upload-icon";
export { LayerGroupIcon } from "@patternfly/react-icons/dist/esm/icons/layer-group-icon";
