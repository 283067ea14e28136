//! Man pages and shell completions, made from the command lines so that they cannot go stale.

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::Command;
use clap_complete::Shell;

use crate::exit::{Failure, Outcome, say};

/// Writes them where `man` and the shells look under a `share` directory.
pub(crate) fn write(share: &Path, commands: [Command; 3]) -> Outcome {
    let cannot =
        |path: &Path, error| Failure::failed(format!("cannot write {}: {error}", path.display()));
    let files = files(commands).map_err(|error| cannot(share, error))?;
    for (relative, bytes) in &files {
        let path = share.join(relative);
        let made = fs::create_dir_all(path.parent().unwrap_or(share));
        made.and_then(|()| fs::write(&path, bytes)).map_err(|error| cannot(&path, error))?;
    }
    files.iter().try_for_each(|(relative, _)| say(share.join(relative).display()))
}

fn files([agent, reserve, status]: [Command; 3]) -> io::Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut files =
        vec![("man/man1/flurm-reserve_nodes.1".into(), b".so man1/flurm-reserve.1\n".to_vec())];
    files.extend(completions(&reserve.clone().name("flurm-reserve_nodes")));
    for command in [agent, reserve, status] {
        files.extend(completions(&command));
        let mut command = command.disable_help_subcommand(true);
        command.build();
        for page in [&command].into_iter().chain(command.get_subcommands()) {
            files.extend((!page.is_hide_set()).then(|| man_page(page)).transpose()?);
        }
    }
    Ok(files)
}

fn man_page(command: &Command) -> io::Result<(PathBuf, Vec<u8>)> {
    let source = concat!("Flurm ", env!("CARGO_PKG_VERSION"));
    let page = clap_mangen::Man::new(command.clone().after_help(None)).source(source);
    let mut bytes = Vec::new();
    page.render(&mut bytes)?;
    // The library would fill the examples into one paragraph.
    if let Some(help) = command.get_after_help().map(ToString::to_string) {
        let lines =
            help.lines().skip(1).map(|line| line.replace('-', "\\-").replace('\'', "\\(aq"));
        bytes.extend(
            format!(".SH EXAMPLES\n.nf\n{}\n.fi\n", lines.collect::<Vec<_>>().join("\n")).bytes(),
        );
    }
    Ok((Path::new("man/man1").join(page.get_filename()), bytes))
}

fn completions(command: &Command) -> [(PathBuf, Vec<u8>); 3] {
    let name = command.get_name().to_owned();
    let shells = [
        (Shell::Bash, format!("bash-completion/completions/{name}")),
        (Shell::Zsh, format!("zsh/site-functions/_{name}")),
        (Shell::Fish, format!("fish/vendor_completions.d/{name}.fish")),
    ];
    shells.map(|(shell, path)| {
        // For bash, the library loses the subcommands of a program with '-' in its name.
        let alias = if shell == Shell::Bash { name.replace('-', "_") } else { name.clone() };
        let mut bytes = Vec::new();
        clap_complete::generate(shell, &mut command.clone(), &alias, &mut bytes);
        let script =
            String::from_utf8_lossy(&bytes).replace(&format!(" {alias}\n"), &format!(" {name}\n"));
        (path.into(), script.into_bytes())
    })
}
