# asmgate golden, format 1
# function: loop_receive_copy
# arch: x86_64
# language: c
# compiler: Debian clang version 19.1.7 (3~deb12u1)
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE -momit-leaf-frame-pointer

    push   rbp
    mov    rbp, rsp
    push   r15
    push   r14
    push   r13
    push   r12
    push   rbx
    sub    rsp, 0x38
    mov    qword ptr [rbp - 0x58], r8
    test   rdi, rdi
    je     .L7
    mov    r8, rcx
    mov    r15, rdx
    mov    r12, rsi
    mov    r13, rdi
    mov    r14, rcx
    shr    r14, 3
    cmp    r14, 9
    mov    edx, 8
    cmovae rdx, r14
    dec    rdx
    shr    rdx, 3
    inc    rdx
    mov    eax, edx
    and    eax, 3
    mov    ecx, 4
    cmovne rcx, rax
    sub    rdx, rcx
    mov    qword ptr [rbp - 0x40], rdx
    lea    rax, [rdx*8]
    mov    qword ptr [rbp - 0x38], rax
    lea    rax, [r15 + 0xc0]
    mov    qword ptr [rbp - 0x30], rax
    xor    ebx, ebx
    mov    qword ptr [rbp - 0x50], r8
    mov    qword ptr [rbp - 0x48], rsi
    jmp    .L3
  .L1:
┌   xor    eax, eax
│ .L2:
│   mov    rsi, qword ptr [rbp - 0x58]
│   mov    qword ptr [rsi], rax
│   mov    edx, 8
│   mov    r12, qword ptr [rbp - 0x48]
│   mov    edi, r12d
│   call   write                        <- every trip calls write
│   add    rbx, rax                     <- folds the result into the accumulator (rbx)
│   dec    r13
│   mov    r8, qword ptr [rbp - 0x50]
│   je     .L8
│ .L3:                                  <- loop of 52 instructions
│   mov    edi, r12d
│   mov    rsi, r15
│   mov    rdx, r8
│   mov    ecx, 0x40
│   mov    r12, r8
│   call   recv                         <- every trip calls recv
│   add    rbx, rax                     <- folds the result into the accumulator (rbx)
│   test   rax, rax
│   jle    .L8                          <- excused: only a failed call takes one side
│   cmp    r12, 8
│   jb     .L1
│   cmp    r12, 0x108
│   jae    .L4
│   xor    ecx, ecx
│   xor    eax, eax
│   jmp    .L6
│ .L4:
│   pxor   xmm0, xmm0
│   mov    rax, qword ptr [rbp - 0x40]
│   mov    rcx, qword ptr [rbp - 0x30]
│   pxor   xmm1, xmm1
│ .L5:                                  <- loop of 11 instructions
│┌  movq   xmm2, qword ptr [rcx - 0x80]
││  movq   xmm3, qword ptr [rcx - 0xc0]
││  punpcklqdq xmm3, xmm2
││  paddq  xmm0, xmm3
││  movq   xmm2, qword ptr [rcx]
││  movq   xmm3, qword ptr [rcx - 0x40]
││  punpcklqdq xmm3, xmm2
││  paddq  xmm1, xmm3
││  add    rcx, 0x100
││  add    rax, -4
│└  jne    .L5
│   paddq  xmm1, xmm0
│   pshufd xmm0, xmm1, 0xee
│   paddq  xmm0, xmm1
│   movq   rax, xmm0
│   mov    rcx, qword ptr [rbp - 0x38]
│   nop    dword ptr [rax]
│ .L6:                                  <- loop of 4 instructions
│┌  add    rax, qword ptr [r15 + rcx*8]
││  add    rcx, 8
││  cmp    rcx, r14
│└  jb     .L6
└   jmp    .L2
  .L7:
    xor    ebx, ebx
  .L8:
    mov    rax, rbx
    add    rsp, 0x38
    pop    rbx
    pop    r12
    pop    r13
    pop    r14
    pop    r15
    pop    rbp
    ret                                 <- returns the accumulator
