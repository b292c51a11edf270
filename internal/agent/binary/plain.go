//go:build !embedagents

package binary

import "embed"

// Without the tag nothing is embedded, so a plain build never picks up the agents of an older one.
var embedded embed.FS
