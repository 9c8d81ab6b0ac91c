//! Every built-in grammar loads, its examples hold, and it tells ordinary work from running a program.

use crate::{GRAMMARS, judge, marked, rule};
use argwall_core::{Grammars, grammar::Choice};
use serde_json::json;

#[test]
fn all_load_and_their_examples_hold() {
    let (mut faults, mut names) = (Vec::new(), std::collections::BTreeMap::new());
    for grammar in GRAMMARS.all() {
        let Ok(grammar) = grammar.map_err(|error| faults.push(error.to_string())) else { continue };
        faults.extend(grammar.check_patterns().err());
        for name in &grammar.names {
            faults.extend(
                names.insert(name, &grammar.file).map(|other| format!("{name} is in {other} and {}", grammar.file)),
            );
        }
        for example in &grammar.examples {
            let (words, values) = marked(&example.command);
            let judgement = judge(json!({ "value": values }), &words);
            if rule(&judgement) != example.rule {
                let why = judgement.refusals.first().map(|refusal| refusal.finding().refusal());
                faults.push(format!("{}: `{}` expects {:?}, got {why:?}", grammar.file, example.command, example.rule));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(GRAMMARS.all().count() >= 50);
}

#[test]
fn a_users_grammar_wins_and_a_faulty_one_names_its_fault() {
    let mut grammars = Grammars::default();
    grammars.add("mine.toml", "names = ['git']\nread_only = true").unwrap();
    assert_eq!(grammars.find("/usr/bin/git").unwrap().file, "mine.toml");
    for (text, cause) in [
        ("names = ['x']\nstyl = 'go'", "styl"),
        ("names = ['x']\ndash_values = 'no'", "true, false or a list"),
        ("names = ['x']\noperands = ['nothing']", "no kind `nothing`"),
        ("names = ['x']\n[options]\nharmless = 'quiet'", "not an option's name"),
        ("names = ['x']\noperands = ['k']\n[kinds.k]\nactive = [{ pattern = '(' }]", "pattern `(`"),
        ("names = ['x']\noperands = ['k']\n[kinds.k]\njoins = 'é'", "must join with ASCII"),
        ("names = ['x']\n[kinds.k]\nactive = [{ pattern = 'a', only.near = '-f' }]", "near"),
    ] {
        let error = grammars.add("bad.toml", text).unwrap_err().to_string();
        assert!(error.contains("bad.toml") && error.contains(cause), "{error}");
    }
}

/// What follows from choosing the last word of `command`.
fn choice(command: &str) -> Choice {
    let mut words = command.split(' ');
    let program = &GRAMMARS.find(words.next().unwrap()).unwrap().command;
    let inner = words.try_fold(program, |outer, word| outer.subcommand(word));
    inner.map_or(Choice::Unlisted, |inner| inner.choice())
}

fn each(commands: &str) -> impl Iterator<Item = &str> {
    commands.split(',').map(str::trim)
}

#[test]
fn everyday_subcommands_are_listed_and_run_nothing() {
    let commands = "git push, git pull, git rebase, git clone, git stash drop, git remote add, git worktree remove,
        npm install, npm publish, npm version, pnpm add, pnpm publish, yarn add, yarn install, pip install,
        pip uninstall, uv add, uv pip install, uv python install, cargo add, cargo run, cargo publish, go get,
        go mod tidy, docker pull, docker rm, docker volume create, docker compose down, kubectl apply, kubectl delete,
        gh pr merge, gh run rerun, helm upgrade, helm repo add, terraform apply, terraform workspace select";
    for command in each(commands) {
        assert!(matches!(choice(command), Choice::Ordinary | Choice::Harmless), "{command}");
    }
}

#[test]
fn subcommands_that_run_a_program_or_choose_one_say_so() {
    let commands = "git bisect run, git difftool, git submodule foreach, git config edit, git filter-branch,
        npm exec, npm init, npm explore, npm config set, pnpm dlx, pnpm config, yarn dlx, yarn workspace, yarn plugin,
        pip config set, uv run, uv tool run, uv python pin, cargo rustc, go run, go generate, go tool, docker run,
        docker exec, docker compose run, kubectl exec, kubectl run, kubectl edit, kubectl config set-credentials,
        gh alias, gh extension, helm plugin, terraform console, poetry run, tox exec, pre-commit try-repo, dotnet tool";
    for command in each(commands) {
        assert_eq!(choice(command), Choice::Runs, "{command}");
    }
}

/// Whether `command` starts when the words between `«` and `»` come from a list of arguments.
fn passes_in_a_list(command: &str) -> bool {
    let (words, values) = marked(command);
    judge(json!({ "extra_args": values }), &words).refusals.is_empty()
}

#[test]
fn a_list_of_arguments_may_tune_a_program() {
    let commands = "ruff check «--preview» «--fix», kubectl label pod web a=b «--overwrite», cargo run -- «--anything»,
        cargo run «--» «--anything», pytest «-p» «no:cacheprovider» «-W» «error» «--cov-report=term-missing»,
        eslint «--fix» src, prettier «--write» src, git commit «--gpg-sign», helm upgrade web chart «--set» «a=1»,
        terraform plan «-var=a=1», gcc «-Iinclude» a.c, mvn test «-Dtest=AppTest», cmake «-DWITH_TESTS=ON» .,
        docker run «--restart=always» nginx, npm install «--save-peer» react,
        uv venv «--python» «3.12», curl «-o» «/dev/null» http://127.0.0.1:9";
    for command in each(commands) {
        assert!(passes_in_a_list(command), "{command}");
    }
}

#[test]
fn a_list_of_arguments_may_not_run_load_redirect_or_write() {
    let commands = "ruff check «--output-file=marker», pytest «-p» «marker», pytest «--cov-report=xml:marker»,
        eslint «--format=./marker.js», jest «--global-setup=marker», npm install «--ignore-scripts=false»,
        npm install «-registry=marker», aws s3 ls «--endpoint=marker», kubectl get pods «--client_key=marker»,
        kubectl delete pod «--selector=», gh pr list «--repo=example.com/team/app», mvn test «-Djvm=marker»,
        git commit «--unlisted» «-m» «--file=../marker», tar -t «--unlisted» «--» «--to-command=marker»,
        docker run «--unlisted» «value» «--privileged» nginx, cargo test «--» «--logfile=marker»,
        uv venv «--python» «./marker»";
    for command in each(commands) {
        assert!(!passes_in_a_list(command), "{command}");
    }
}
