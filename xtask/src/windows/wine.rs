//! Building Windows programs on Linux with MinGW, and running them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::process::{self, root, target_dir};
use crate::toolchain::Toolchain;

const TARGET: &str = "x86_64-pc-windows-gnu";
const GCC: &str = "x86_64-w64-mingw32-gcc";
/// Each program that is needed, and the Debian packages that have it.
const PROGRAMS: [(&str, &str); 2] = [(GCC, "gcc-mingw-w64-x86-64-win32"), ("wine", "wine wine64")];

/// A Wine prefix of the workspace's own, and the means to build for it.
pub(crate) struct Wine {
    toolchain: Toolchain,
    folder: PathBuf,
    /// The toolchain has only the source of Windows' standard library.
    builds_std: bool,
}

impl Wine {
    /// Fails with a list of all that is missing.
    pub(crate) fn set_up() -> Result<Self> {
        let toolchain = Toolchain::for_other_systems();
        let builds_std = !toolchain.has_std(TARGET)?;
        let startup = toolchain.rustlib()?.join("src/rust/library/rtstartup");
        let mut needs = Vec::new();
        for (program, packages) in PROGRAMS {
            if !process::exists(program) {
                needs.push(format!("{program}: `apt-get install {packages}`"));
            }
        }
        if builds_std && !startup.exists() {
            needs.push(format!(
                "Rust for Windows: `rustup target add {TARGET}`, or set TICKWIRE_CROSS_TOOLCHAIN \
                 to the bin folder of a Rust that has that target or rust-src"
            ));
        }
        ensure!(needs.is_empty(), "this needs\n  {}", needs.join("\n  "));

        let wine = Self {
            toolchain,
            folder: target_dir().join("wine"),
            builds_std,
        };
        std::fs::create_dir_all(&wine.folder)?;
        compile(GCC, "console_event.c", &wine.console_event(), &[])?;
        compile("cc", "v6only.c", &wine.preload(), &["-shared", "-fPIC"])?;
        wine.make_prefix()?;
        if builds_std {
            wine.compile_startup(&startup)?;
        }
        Ok(wine)
    }

    /// A cargo command that builds for Windows, and runs what it builds under Wine.
    pub(crate) fn cargo(&self, args: &str) -> Result<Command> {
        let mut command = self.toolchain.cargo(TARGET, ".", args)?;
        command
            .env(
                "CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER",
                self.runner().join(" "),
            )
            .env("TICKWIRE_CONSOLE_EVENT", self.console_event());
        if self.builds_std {
            command
                .env("RUSTC_BOOTSTRAP", "1")
                .env("CARGO_UNSTABLE_BUILD_STD", "std,panic_unwind")
                .env(
                    "CARGO_ENCODED_RUSTFLAGS",
                    format!("-L{}", self.folder.display()),
                );
        }
        self.enter(&mut command);
        Ok(command)
    }

    /// A command that runs a Windows program.
    pub(crate) fn command(&self, program: &Path) -> Command {
        let [runner, options @ ..] = self.runner();
        let mut command = Command::new(runner);
        self.enter(command.args(options).arg(program));
        command
    }

    /// The time limit turns a program that hangs into one that fails.
    fn runner(&self) -> [String; 6] {
        let preload = format!("LD_PRELOAD={}", self.preload().display());
        ["timeout", "--verbose", "30m", "env", &preload, "wine"].map(str::to_owned)
    }

    fn enter(&self, command: &mut Command) {
        command
            .stdin(Stdio::null())
            .env("WINEPREFIX", self.folder.join("prefix"))
            .env("WINEDEBUG", "-all")
            // Wine would offer to download .NET and a browser, and add to the user's menus.
            .env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=");
    }

    fn make_prefix(&self) -> Result<()> {
        let library = "prefix/drive_c/windows/system32/bcryptprimitives.dll";
        let library = self.folder.join(library);
        if !library.exists() {
            process::run(self.command(Path::new("wineboot")).arg("--init"))?;
        }
        // Wine 8 lacks it, and no Rust program starts without it.
        if !library.exists() {
            compile(
                GCC,
                "bcryptprimitives.c",
                &library,
                &["-shared", "-ladvapi32"],
            )?;
        }
        Ok(())
    }

    /// The objects that every program is linked with, which cargo does not build with `std`.
    fn compile_startup(&self, source: &Path) -> Result<()> {
        for name in ["rsbegin", "rsend"] {
            let mut rustc = self.toolchain.rustc();
            rustc.env("RUSTC_BOOTSTRAP", "1");
            rustc.args(["--target", TARGET, "--emit=obj", "-o"]);
            rustc.arg(self.folder.join(format!("{name}.o")));
            process::run(rustc.arg(source.join(format!("{name}.rs"))))?;
        }
        Ok(())
    }

    fn console_event(&self) -> PathBuf {
        self.folder.join("console_event.exe")
    }

    fn preload(&self) -> PathBuf {
        self.folder.join("v6only.so")
    }
}

fn compile(compiler: &str, source: &str, output: &Path, options: &[&str]) -> Result<()> {
    let mut command = Command::new(compiler);
    command.arg(root().join("xtask/src/windows").join(source));
    process::run(command.args(options).arg("-o").arg(output))
}
