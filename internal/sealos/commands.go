package sealos

import (
	"regexp"
	"slices"
	"strings"
)

// Hook is a label of a rootfs or patch whose value follows "bash " in the rootfs's scripts directory.
type Hook string

// The hooks.
const (
	Check         Hook = "check"
	InitRegistry  Hook = "init-registry"
	InitCRI       Hook = "init-cri"
	Init          Hook = "init"
	Auth          Hook = "auth"
	Clean         Hook = "clean"
	CleanCRI      Hook = "clean-cri"
	CleanRegistry Hook = "clean-registry"
)

var allHooks = []Hook{Check, InitRegistry, InitCRI, Init, Auth, Clean, CleanCRI, CleanRegistry}

// UndoneBy is the hook that takes back what this one did, if any.
func (h Hook) UndoneBy() Hook {
	return map[Hook]Hook{InitRegistry: CleanRegistry, InitCRI: CleanCRI, Init: Clean}[h]
}

// Shell gives a hook's code, from the last of these images that has the label. It is empty if there is nothing to run.
func (h Hook) Shell(images []Image) string {
	for _, image := range slices.Backward(images) {
		if fragment := image.Hooks[h]; fragment != "" {
			return "bash " + fragment
		}
	}
	if slices.Contains([]Hook{"", InitCRI, CleanCRI, Auth}, h) {
		return ""
	}
	return "[ ! -e " + string(h) + ".sh ] || bash " + string(h) + ".sh"
}

// Commands gives the shell code of each element of ENTRYPOINT and CMD.
func (i Image) Commands(env Env) (commands []string) {
	for _, element := range i.elements() {
		if element != "/bin/sh" && element != "-c" && strings.TrimSpace(element) != "" {
			commands = append(commands, referToVariables(element, env))
		}
	}
	return commands
}

func (i Image) elements() []string {
	if len(i.Override) > 0 {
		return slices.Concat(i.Entrypoint, i.Override)
	}
	return slices.Concat(i.Entrypoint, i.Cmd)
}

// commandToken is Kubernetes' $$ and $(NAME), and what changes the shell's quoting.
var commandToken = regexp.MustCompile(`\$\$|\$\([A-Za-z_]\w*\)|\\[\\"']|["']`)

// referToVariables follows Kubernetes' rules for $(NAME), but leaves the value for the shell to fetch,
// which then never takes it for code.
func referToVariables(command string, env Env) string {
	quote := ""
	return commandToken.ReplaceAllStringFunc(command, func(token string) string {
		name := strings.Trim(token, "$()")
		_, set := env.Lookup(name)
		switch {
		case token == "$$":
			return "$"
		case token == quote, quote == "'" && token == `\'`:
			quote = ""
		case quote == "" && (token == "'" || token == `"`):
			quote = token
		case token[0] != '$' || !set:
		case quote == "'":
			return `'"${` + name + `}"'`
		default:
			return "${" + name + "}"
		}
		return token
	})
}
