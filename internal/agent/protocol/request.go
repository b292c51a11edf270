package protocol

import "io/fs"

// The agent's verbs. Those with a request of the same name read it from standard input.
const (
	VerbRun     = "run"
	VerbInspect = "inspect"
	VerbClaim   = "claim"
	VerbWrite   = "write"
	VerbStart   = "start"
	VerbInstall = "install"
	VerbMark    = "mark"
	VerbUndo    = "undo"
	VerbRelease = "release"
	// These two read an ImageSet.
	VerbExpect = "expect"
	VerbHold   = "hold"
)

// The units that Slipway installs.
const (
	AgentUnit      = "slipway-agent.service"
	ContainerdUnit = "containerd.service"
	KubeletUnit    = "kubelet.service"
)

// Claim starts a host's record, or confirms it.
type Claim struct {
	Owner Owner    `json:"owner"`
	Trees []string `json:"trees"`
	// Directories are those that Kubernetes may create and leave empty.
	Directories []string `json:"directories,omitempty"`
}

// File is a small file to write, or a symbolic link to LinkTo.
type File struct {
	Path    string      `json:"path"`
	Mode    fs.FileMode `json:"mode,omitempty"`
	Content []byte      `json:"content,omitempty"`
	LinkTo  string      `json:"linkTo,omitempty"`
	// OnlyIfAbsent leaves whatever is already at Path alone.
	OnlyIfAbsent bool `json:"onlyIfAbsent,omitempty"`
}

// Write writes files in order, each atomically.
type Write struct {
	Files []File `json:"files"`
}

// Start enables a unit and runs it with these files. It restarts only if Digest is new.
type Start struct {
	Unit   string `json:"unit"`
	Digest string `json:"digest"`
	Files  []File `json:"files"`
	// Modules and Sysctls are put in force first. Where the kernel lacks one, it is passed over.
	Modules []string `json:"modules,omitempty"`
	Sysctls []Sysctl `json:"sysctls,omitempty"`
}

// Install verifies the blob at BlobPath and unpacks it.
type Install struct {
	Digest string `json:"digest"`
	// ContainerImage is set if the blob is an image archive for containerd, not a set of files.
	ContainerImage string `json:"containerImage,omitempty"`
	// Alias is a second name for ContainerImage.
	Alias string `json:"alias,omitempty"`
	// Keep leaves the blob on the host, from where later hosts can be given it.
	Keep bool `json:"keep,omitempty"`
}

// Release takes every image set of a name off the host, with the blobs that nothing else uses.
type Release struct {
	Name string `json:"name"`
}

// Mark moves the host to a stage.
type Mark struct {
	Stage Stage `json:"stage"`
}
