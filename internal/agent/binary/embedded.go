//go:build embedagents

package binary

import "embed"

// `make build` compiles the agents into this directory and sets the tag.
//
//go:embed embedded
var embedded embed.FS
