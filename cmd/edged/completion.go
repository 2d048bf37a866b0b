package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/alecthomas/kong"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of bash, zsh and fish."`
}

func (*completionCommand) Help() string {
	return `The packages install these scripts themselves.

Example:

  edged completion bash > ~/.local/share/bash-completion/completions/edged`
}

func (c *completionCommand) Run(a *app, parsed *kong.Context) error {
	write := map[string]func([]*kong.Node) string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[c.Shell]
	_, err := io.WriteString(a.stdout, write(parsed.Model.Children))
	return err
}

// wordsAfter returns the fixed words that may follow a command.
func wordsAfter(command *kong.Node) []string {
	var words []string
	for _, argument := range command.Positional {
		words = append(words, choicesOf(argument)...)
	}
	return words
}

func choicesOf(value *kong.Value) []string {
	return strings.Fields(strings.ReplaceAll(value.Enum, ",", " "))
}

func bashCompletion(commands []*kong.Node) string {
	var names []string
	var choices, words strings.Builder
	for _, command := range commands {
		names = append(names, command.Name)
		flags := []string{"--help"}
		for _, flag := range command.Flags {
			flags = append(flags, "--"+flag.Name)
			if flag.Enum != "" {
				fmt.Fprintf(&choices, "\t\t%s:--%s:*) words='%s' ;;\n", command.Name, flag.Name, strings.Join(choicesOf(flag.Value), " "))
			}
		}
		fmt.Fprintf(&words, "\t\t%s:*:-*) words='%s' ;;\n", command.Name, strings.Join(flags, " "))
		if after := wordsAfter(command); len(after) > 0 {
			fmt.Fprintf(&words, "\t\t%[1]s:%[1]s:*) words='%s' ;;\n", command.Name, strings.Join(after, " "))
		}
	}
	return fmt.Sprintf(`_edged() {
	local current=${COMP_WORDS[COMP_CWORD]} words=''
	if [ "$COMP_CWORD" -eq 1 ]; then
		words='%s'
	else
		case "${COMP_WORDS[1]}:${COMP_WORDS[COMP_CWORD-1]}:$current" in
%s%s		esac
	fi
	COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _edged edged
`, strings.Join(names, " "), &choices, &words)
}

// zshCompletion lets zsh run the script for bash.
func zshCompletion(commands []*kong.Node) string {
	return "#compdef edged\nautoload -U +X bashcompinit && bashcompinit\n" + bashCompletion(commands) +
		"if [ \"${funcstack[1]}\" = _edged ]; then _bash_complete -o default -F _edged; fi\n"
}

func fishCompletion(commands []*kong.Node) string {
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace
	var script strings.Builder
	for _, command := range commands {
		fmt.Fprintf(&script, "complete -c edged -f -n __fish_use_subcommand -a %s -d '%s'\n", command.Name, quote(command.Help))
		within := "complete -c edged -n '__fish_seen_subcommand_from " + command.Name + "'"
		if after := wordsAfter(command); len(after) > 0 {
			fmt.Fprintf(&script, "%s -f -a '%s'\n", within, strings.Join(after, " "))
		}
		for _, flag := range command.Flags {
			value := " -r"
			switch {
			case flag.IsBool():
				value = ""
			case flag.Enum != "":
				value = " -x -a '" + strings.Join(choicesOf(flag.Value), " ") + "'"
			}
			fmt.Fprintf(&script, "%s -l %s%s -d '%s'\n", within, flag.Name, value, quote(flag.Help))
		}
	}
	return script.String()
}
