//! Files that cannot be used are named for what they are, and damage never causes a panic.

use super::*;
use crate::image::explain_missing;

#[test]
fn a_refusal_says_what_the_file_is() {
    let shop = Workshop::new();
    for (command, expected) in [
        ("clang-19 --target=i686-linux-gnu", "32-bit ELF file for x86"),
        ("clang-19 --target=x86_64-linux-gnux32", "32-bit ELF file for x86_64"),
        ("clang-19 --target=riscv64-linux-gnu", "64-bit ELF file for RISC-V"),
        ("clang-19 --target=aarch64_be-linux-gnu", "big-endian ELF file for aarch64"),
        ("clang-19 --target=x86_64-windows-msvc", "Windows COFF object"),
        ("clang-19 --target=wasm32", "WebAssembly"),
        ("clang-19 -flto", "LLVM bitcode"),
        ("clang-19 --target=arm64-apple-macos -flto", "LLVM bitcode"),
        ("gcc -flto", "GCC's intermediate code"),
        ("gcc -S", "text"),
    ] {
        shop.run(&format!("{command} -c inlined.c -o file"));
        assert_has(&shop.refusal("file"), expected);
    }

    shop.run("gcc -g -gsplit-dwarf -c references.c");
    shop.run("gcc references.o -o program");
    shop.run("objcopy --only-keep-debug program program.debug");
    shop.run("mkfifo fifo");
    let program = shop.read("program");
    shop.write("cut", &program[..program.len() / 2]);
    shop.write("core", [&program[..16], &[4], &program[17..]].concat());
    shop.write("empty", "");
    shop.write("stub", b"\x7fEL");
    shop.write("app.exe", b"MZ\x90\0");
    shop.write("run", "#!/bin/sh\nexit\n");
    shop.write("libx.so", "/* GNU ld script */\nGROUP ( libx.so.6 AS_NEEDED ( liby.so ) )\n");
    shop.write("A.class", b"\xca\xfe\xba\xbe\0\0\0\x41");
    shop.write("none.a", "!<arch>\n");
    for (name, expected) in [
        ("program.debug", "debug information but no code"),
        ("references.dwo", "debug information but no code"),
        ("fifo", "a FIFO"),
        (".", "a directory"),
        ("/dev/null", "a device"),
        ("absent", "No such file"),
        ("cut", "truncated"),
        ("stub", "truncated"),
        ("core", "core dump"),
        ("empty", "is empty"),
        ("app.exe", "Windows PE"),
        ("run", "a script (/bin/sh)"),
        ("libx.so", "lists: libx.so.6, liby.so"),
        ("A.class", "Java"),
        ("none.a", "no object file"),
    ] {
        let refusal = shop.refusal(name);
        assert_has(&refusal, expected);
        assert_has(&refusal, &format!("{name}: "));
    }
}

/// Asks every kind of question, and checks what callers rely on.
fn question(image: &Image<'_>) {
    for function in image.functions() {
        let (start, size) = (function.range.start, function.range.end - function.range.start);
        assert!(size > 0 && image.code_at(start).unwrap().len() as u64 >= size);
        assert!(image.function_containing(start).is_some());
        image.unapplied_relocation(function.range.clone());
        image.operands_in(function.range.clone()).count();
        image.unrelocated_bytes(function.range.clone());
        image.data_in_code(function.range.clone());
    }
    let symbols = image.symbols.all().iter().map(|symbol| symbol.address);
    let sections =
        image.sections.iter().flat_map(|s| [s.range.start, s.range.end - 1, s.range.end]);
    for address in symbols.chain(sections).chain([0, u64::MAX]) {
        image.symbol_containing(image.constant_at(address, 8).unwrap_or(address));
        image.names_at(image.pointer_at(address).unwrap_or(address));
        image.display_address(address);
        image.unrelocated_bytes(address..address.saturating_add(4));
        image.thread_local_of_slot(address);
        image.thread_local_at(address as i64);
    }
    if let Some(map) = image.debug_info().as_ref().and_then(|debug| debug.source_map()) {
        image.functions().iter().for_each(|function| drop(map.frames(function.range.start)));
    }
    image.find(&NamePattern::new("to_import"));
    explain_missing(std::slice::from_ref(image), &NamePattern::new("private_helper"));
}

fn damage(bytes: &mut Vec<u8>, used: &[usize], random: &mut fastrand::Rng) {
    for _ in 0..random.usize(1..6) {
        let at = used[random.usize(..used.len())];
        let extreme =
            [0, 1, u64::MAX, u64::MAX - 7, 1 << 63, 1 << 32, 0x7fff_ffff][random.usize(..7)];
        let width = [1, 1, 2, 4, 8][random.usize(..5)];
        let value = if width == 1 { random.u64(..) } else { extreme };
        let field = bytes[at - at % width..].iter_mut().zip(value.to_le_bytes()).take(width);
        field.for_each(|(byte, new)| *byte = new);
    }
    if random.u8(..20) == 0 {
        bytes.truncate(random.usize(..bytes.len()));
    }
}

/// `ASMGATE_MUTATIONS` sets the number of damaged copies of each file, for a longer run.
#[test]
fn damaged_files_are_refused_or_read() {
    let rounds = std::env::var("ASMGATE_MUTATIONS").map_or(150, |count| count.parse().unwrap());
    let shop = Workshop::new();
    let mut files = Vec::new();
    for arch in Arch::ALL {
        for command in [
            format!("{} -O2 -g -fPIC -c references.c -o elf.o", gcc(arch)),
            format!("{} -g -shared elf.o -o elf.so", gcc(arch)),
            "llvm-strip-19 --strip-sections elf.so -o bare.so".to_owned(),
            format!("{} -O2 -g -c references.c -o {arch}.o", apple_clang(arch)),
            format!("{} -no_fixup_chains {arch}.o -o opcodes", apple_linker(arch)),
            format!("{} -fixup_chains -dylib -x {arch}.o -o chains", apple_linker(arch)),
        ] {
            shop.run(&command);
            files.push(shop.read(command.rsplit(' ').next().unwrap()));
        }
    }
    shop.run("llvm-lipo-19 -create x86_64.o aarch64.o -output fat");
    shop.run("ar rc archive.a elf.o");
    files.extend([shop.read("fat"), shop.read("archive.a")]);

    let mut random = fastrand::Rng::with_seed(1);
    let (mut read, mut refused) = (0, 0);
    for original in files {
        // Most of a small linked file is padding, where damage tests nothing.
        let is_used = |at: &usize| original[at & !15..].iter().take(16).any(|byte| *byte != 0);
        let used: Vec<usize> = (0..original.len()).filter(is_used).collect();
        for _ in 0..rounds {
            let mut bytes = original.clone();
            damage(&mut bytes, &used, &mut random);
            match Input::from_bytes("damaged", bytes).images() {
                Ok(images) => read += images.iter().map(question).count(),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(read > rounds && refused > rounds / 2, "{read} read, {refused} refused");
}
