package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/caddymodule"
	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/embedded"
	"github.com/safe4-proxy/safe4/internal/store/badger"
)

// askWait is how long a challenge waits for an answer at the terminal. Node's
// fetch gives up after five minutes.
const askWait = config.Duration(4 * time.Minute)

func init() {
	register("exec", "--task TEXT --budget DOLLARS [flags] -- COMMAND...", "Runs one command behind the firewall, under a task of its own",
		`Issues a task, runs the command with the proxy settings for it, revokes the task,
and prints what was bought and refused. On a terminal it asks you about each held
purchase. Its exit status is the command's.

With SAFE4_OPERATOR_TOKEN set and no --config, it uses the running safe4 at
SAFE4_CONSOLE_URL. Otherwise it runs a firewall of its own for as long as the
command lasts. Daily caps span runs that share a data folder.`,
		func(cmd *cobra.Command) {
			policyFlags(cmd)
			flags := cmd.Flags()
			flags.SetInterspersed(false)
			flags.String("task", "", "what the agent is asked to do")
			flags.String("budget", "", "the most that it may spend, in dollars")
			flags.String("ttl", "24h", "when the task ends, if the command has not")
			flags.StringSlice("categories", nil, "the kinds of service that it may buy from")
			flags.StringSlice("counterparties", nil, "the hosts and addresses that it may pay")
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				status, err := runExec(cmd, args)
				if err != nil && status != 0 {
					fmt.Fprintln(os.Stderr, "Error:", err)
				}
				if status != 0 {
					os.Exit(status)
				}
				return err
			}
		})
}

func runExec(cmd *cobra.Command, command []string) (status int, err error) {
	request, err := taskFromFlags(cmd)
	if err != nil {
		return 0, err
	} else if len(command) == 0 {
		return 0, errors.New(`name the command after --, as in: safe4 exec --task "…" --budget 2 -- node agent.js`)
	}
	inherited := os.Environ()
	hideFromChildren()
	stop, configured, err := chooseFirewall(cmd, &request)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, stop()) }()

	// The end of the run must be recorded whatever has been cancelled.
	ctx := context.WithoutCancel(cmd.Context())
	var settings datadir.Settings
	if err := askConsole(ctx, http.MethodGet, "/v1/settings", nil, &settings); err != nil {
		return 0, err
	} else if settings.Proxy == "" {
		return 0, errors.New("the running safe4 has no safe4_egress, which exec needs")
	}
	bundles, err := os.MkdirTemp("", "safe4-exec-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(bundles)

	var task console.Task
	if err := askConsole(ctx, http.MethodPost, "/v1/tasks", request, &task); err != nil {
		return 0, err
	}
	variables, err := datadir.Dir(bundles).Environment(settings, task.Agent, task.Token)
	if err == nil {
		stopAsking := askAtTerminal(ctx, task.ID)
		status, err = runChild(command, childEnvironment(inherited, settings.SecretVariables, configured, variables))
		stopAsking()
	}
	return status, errors.Join(err, endTask(ctx, os.Stderr, task.ID))
}

func taskFromFlags(cmd *cobra.Command) (request console.TaskRequest, err error) {
	request = console.TaskRequest{Agent: flagText(cmd, "agent"), Text: flagText(cmd, "task"), TTL: flagText(cmd, "ttl")}
	if strings.TrimSpace(request.Text) == "" || flagText(cmd, "budget") == "" {
		return request, errors.New("give --task, with what the agent is asked to do, and --budget, in dollars")
	}
	budget, err := decision.ParseMoney(flagText(cmd, "budget"))
	if err != nil {
		return request, fmt.Errorf("--budget: %w", err)
	}
	request.Budget = &budget
	for name, list := range map[string]*[]string{"categories": &request.Categories, "counterparties": &request.Counterparties} {
		if cmd.Flag(name).Changed {
			*list, _ = cmd.Flags().GetStringSlice(name)
		}
	}
	if onTerminal() {
		request.ApprovalWait = askWait
	}
	return request, nil
}

// chooseFirewall leaves the console's variables naming the firewall to use,
// which it first starts unless one is running. It returns the variables that
// its configuration reads.
func chooseFirewall(cmd *cobra.Command, request *console.TaskRequest) (stop func() error, configured []string, err error) {
	if setting("SAFE4_OPERATOR_TOKEN") != "" && flagText(cmd, "config") == "" {
		for _, name := range []string{"data", "model", "allow-private"} {
			if cmd.Flag(name).Changed {
				return nil, nil, fmt.Errorf("--%s is for a firewall of exec's own, and SAFE4_OPERATOR_TOKEN chooses the running one: leave out one of them", name)
			}
		}
		return func() error { return nil }, nil, nil
	}
	policy, agent, err := readPolicy(cmd, "exec", caddymodule.DefaultData())
	if err != nil {
		return nil, nil, err
	}
	addresses, err := embedded.FreeAddresses(2)
	if err != nil {
		return nil, nil, err
	}
	token := config.NewToken()
	request.Agent = agent
	policy.App.Operators = append(policy.App.Operators, config.Operator{Name: "exec", Token: token})
	policy.App.Transient = true
	stop, err = policy.Start(
		embedded.Door{Handler: "safe4_egress", Options: &policy.Egress, Listen: addresses[:1]},
		embedded.Door{Handler: "safe4_console", Listen: addresses[1:]},
	)
	// Caddy keeps only the text of a start's error.
	if err != nil && strings.Contains(err.Error(), badger.ErrInUse.Error()) {
		return nil, nil, errors.New("another safe4 is using this data folder: set SAFE4_OPERATOR_TOKEN and leave out --config to work through it, or name another folder with --data")
	}
	return stop, policy.Variables, cmp.Or(err, os.Setenv("SAFE4_CONSOLE_URL", "http://"+addresses[1]), os.Setenv("SAFE4_OPERATOR_TOKEN", token))
}
