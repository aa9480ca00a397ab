# asmgate golden, format 1
# function: loop_mach_receive_payload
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
    push   rax
    mov    rbx, rdx
    xor    edx, edx
    test   rdi, rdi
    je     .L7
    mov    r14, rsi
    mov    r15, rdi
    mov    esi, 0x402
    xor    r13d, r13d
    jmp    .L3
  .L1:
┌   xor    r13d, r13d
│ .L2:
│   mov    rax, qword ptr [rip + mach_task_self_@got]
│   mov    edi, dword ptr [rax]
│   call   vm_deallocate                <- every trip calls vm_deallocate
│   mov    eax, eax
│   add    r12, rax                     <- folds the result into the accumulator (r13)
│   mov    qword ptr [rbx], 0x12
│   mov    qword ptr [rbx + 0xc], 0
│   mov    dword ptr [rbx + 0x14], 0
│   add    r13, rax
│   mov    qword ptr [rbx + 0x18], r13
│   mov    edx, 0x20
│   mov    esi, 0x443
│   mov    r13, r12
│   dec    r15
│   je     .L8
│ .L3:                                  <- loop of 71 instructions
│   mov    r8d, dword ptr [r14]
│   mov    dword ptr [rsp], 0
│   mov    rdi, rbx
│   mov    ecx, 0x80
│   xor    r9d, r9d
│   call   mach_msg                     <- every trip calls mach_msg
│   mov    r12d, eax
│   add    r12, r13                     <- folds the result into the accumulator (r13)
│   test   eax, eax
│   jne    .L8
│   cmp    dword ptr [rbx], 0
│   jns    .L8
│   mov    rsi, qword ptr [rbx + 0x1c]
│   mov    edx, dword ptr [rbx + 0x28]
│   cmp    rdx, 8
│   jb     .L1
│   mov    eax, edx
│   shr    eax, 3
│   cmp    edx, 0x108
│   jae    .L4
│   xor    ecx, ecx
│   xor    r13d, r13d
│   jmp    .L6
│ .L4:
│   lea    rdi, [rax - 1]
│   shr    rdi, 3
│   inc    rdi
│   mov    ecx, edi
│   and    ecx, 3
│   mov    r8d, 4
│   cmove  rcx, r8
│   sub    rdi, rcx
│   lea    rcx, [rdi*8]
│   lea    r8, [rsi + 0xc0]
│   pxor   xmm0, xmm0
│   pxor   xmm1, xmm1
│   nop    word ptr cs:[rax + rax]
│ .L5:                                  <- loop of 11 instructions
│┌  movq   xmm2, qword ptr [r8 - 0x80]
││  movq   xmm3, qword ptr [r8 - 0xc0]
││  punpcklqdq xmm3, xmm2
││  paddq  xmm0, xmm3
││  movq   xmm2, qword ptr [r8]
││  movq   xmm3, qword ptr [r8 - 0x40]
││  punpcklqdq xmm3, xmm2
││  paddq  xmm1, xmm3
││  add    r8, 0x100
││  add    rdi, -4
│└  jne    .L5
│   paddq  xmm1, xmm0
│   pshufd xmm0, xmm1, 0xee
│   paddq  xmm0, xmm1
│   movq   r13, xmm0
│   nop    dword ptr [rax]
│ .L6:                                  <- loop of 4 instructions
│┌  add    r13, qword ptr [rsi + rcx*8]
││  add    rcx, 8
││  cmp    rcx, rax
│└  jb     .L6
└   jmp    .L2
  .L7:
    xor    r12d, r12d
  .L8:
    mov    rax, r12
    add    rsp, 8
    pop    rbx
    pop    r12
    pop    r13
    pop    r14
    pop    r15
    pop    rbp
    ret                                 <- returns the accumulator
